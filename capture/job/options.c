#include "capture/job/options.h"

#include "lib/base/usage.h"

bool job_option_apply(struct job_options *options, int option, const char *argument)
{
	if (option != JOB_OPTION_LAUNCHER && option != JOB_OPTION_NAME)
		return false;
	if (job_is_named(options))
		usage_error("name one job, with --job or --job-name");
	if (option == JOB_OPTION_LAUNCHER)
		options->launcher = usage_pid(argument);
	else if (*argument)
		options->name = argument;
	else
		usage_error("--job-name needs a name");
	return true;
}
