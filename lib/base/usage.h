/* What both commands do alike at their start. */
#pragma once

#include "lib/base/alloc.h"

#include <getopt.h>
#include <sys/types.h>

#define EXIT_USAGE 2

void program_init(void);
_Noreturn void usage_error(const char *format, ...) PRINTF_LIKE(1);
/* Likewise; it takes the message over. */
_Noreturn void usage_fail(char *message);
/* Points to --help, after getopt has said what is wrong. */
_Noreturn void usage_hint(void);
/* getopt_long, which also suggests what an unknown long option was meant to be. */
int usage_next_option(int argc, char **argv, const char *letters, const struct option *options);
_Noreturn void print_version(void);
pid_t usage_pid(const char *text);
/* In nanoseconds. */
uint64_t usage_seconds(const char *option, const char *text);
