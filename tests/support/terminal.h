/* Runs a command on a pseudo-terminal, as a user would. */
#pragma once

#include "lib/base/bytes.h"
#include "tests/support/harness.h"

struct terminal {
	pid_t pid;
	int fd;
	char seen[256 * KIB]; /* without carriage returns */
	size_t size, awaited;
};

/* One is open at a time. TERM is xterm, unless the command sets it. */
struct terminal *terminal_start(unsigned short columns, unsigned short rows, const char *command);
void terminal_type(struct terminal *terminal, const char *keys);
/* Waits for the text, and returns all that came since the last wait, up to its end. */
const char *terminal_await(struct terminal *terminal, const char *wanted);
/* Waits for the end, and checks that the terminal's modes are as they were. */
struct outcome terminal_finish(struct terminal *terminal);
