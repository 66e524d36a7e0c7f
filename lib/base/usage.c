#include "lib/base/usage.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/version.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

void program_init(void)
{
	text_init();
	file_raise_limit();
	signal(SIGXFSZ, SIG_IGN); /* a file size limit is then an error that names its cause */
}

void usage_hint(void)
{
	fprintf(stderr, "Try '%s --help'.\n", program_invocation_short_name);
	exit(EXIT_USAGE);
}

void usage_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *message = must_vformat(format, arguments);
	va_end(arguments);
	text_notice("%s", message);
	free(message);
	usage_hint();
}

void print_version(void)
{
	printf("%s " VERSION "\n", program_invocation_short_name);
	exit(EXIT_SUCCESS);
}

pid_t usage_pid(const char *text)
{
	int pid;

	if (!text_to_int(text, &pid) || !pid)
		usage_error("'%s' is not a process id", text);
	return pid;
}
