#include "lib/base/usage.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"
#include "lib/base/version.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>

#define LONGEST_SECONDS 1e6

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

REPLACEABLE void usage_fail(char *message)
{
	text_notice("%s", message);
	free(message);
	usage_hint();
}

void usage_error(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *message = must_vformat(format, arguments);
	va_end(arguments);
	usage_fail(message);
}

int usage_next_option(int argc, char **argv, const char *letters, const struct option *options)
{
	int option = getopt_long(argc, argv, letters, options, NULL);

	if (option != '?' || optopt)
		return option;

	const char *word = argv[optind - 1];
	AUTO_FREE char *typed = must_format("%.*s", (int)strcspn(word, "="), word);
	struct spelling spelling = { typed };

	for (; options->name; options++) {
		AUTO_FREE char *name = must_format("--%s", options->name);

		if (text_starts_with(name, typed)) /* it is ambiguous, and getopt has listed them */
			return option;
		spelling_offer(&spelling, name);
	}
	if (*spelling.advice)
		text_notice("%s", spelling.advice + strlen("; "));
	return option;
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

uint64_t usage_seconds(const char *option, const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || !(seconds >= 0.001 && seconds <= LONGEST_SECONDS))
		usage_error("%s takes seconds, from 0.001 to %.0f, not '%s'", option,
			    LONGEST_SECONDS, text);
	return (uint64_t)(seconds * SECOND);
}
