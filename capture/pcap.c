#include "capture/epiphany/epiphany.h"
#include "capture/job/saving.h"
#include "capture/options.h"
#include "capture/saving.h"
#include "capture/waiting.h"
#include "capture/wrapper/wrapper.h"
#include "lib/base/text.h"
#include "lib/base/usage.h"

static struct error *save_one(void *context)
{
	const struct pcap_options *options = context;
	static unsigned number;

	return capture_and_save(&options->request, options->pattern,
				options->series.every ? &number : NULL);
}

static struct error *run(struct pcap_options *options)
{
	if (options->resume)
		return epiphany_resume(&options->request.epiphany, options->resume_all);
	if (job_is_named(&options->job))
		return job_save(&options->job, &options->request, options->pattern,
				&options->series);
	if (options->request.pid)
		series_follow(&options->series, options->request.pid);
	return series_run(&options->series, save_one, options);
}

int main(int argc, char **argv)
{
	static struct pcap_options options;

	text_init();
	options = pcap_options_parse(argc, argv);
	if (options.command) /* which must not inherit our limits or signal settings */
		return wrapper_run(&options);
	program_init();

	int status = error_report(run(&options));

	interruption_take_effect();
	return status;
}
