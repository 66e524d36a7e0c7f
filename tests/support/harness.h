/* Runs the real commands against real programs. Each test program works in a directory of its own.
 */
#pragma once

#include "lib/base/alloc.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <sys/types.h>

#include <cmocka.h>

/*
 * Commands go through sh. pcap, panalyze and the targets are on its PATH; $TARGETS, $SOURCE and
 * $SHARED name their folders, and $GDB the gdb under test. Text lasts until the program ends.
 */
struct outcome {
	int status; /* 128 + the number, after a signal */
	const char *out, *err;
};

struct outcome run(const char *format, ...) PRINTF_LIKE(1);
/* Must succeed. Returns standard output without its last newline. */
const char *output_of(const char *format, ...) PRINTF_LIKE(1);
long number_from(const char *format, ...) PRINTF_LIKE(1);
const char *text(const char *format, ...) PRINTF_LIKE(1);
/* The rows, as CSV without the heading. `inputs` may hold options. */
const char *query(const char *inputs, const char *sql);

struct target {
	pid_t pid;
	FILE *to, *from;
	const char *said; /* before "ready" */
};

/* Waits until it prints "ready". */
struct target start(const char *format, ...) PRINTF_LIKE(1);
/* Has it check itself for harm, and waits for its "ok". */
void finish(struct target *target);
void discard(struct target *target);
/* Sends the signal, waits until the kernel has written the core, and discards the target. */
void kill_for_core(struct target *target, int signal);
/* Returns snapshots.method. The file is snap.core, unless `options` has -o. */
const char *capture(const struct target *target, const char *options);
/* Starts the command, captures it to snap.core and ends it. Returns what it said. */
const char *snapshot_of(const char *command);
/* Waits until the command succeeds. */
void eventually(const char *format, ...) PRINTF_LIKE(1);

void skip_unless(bool condition, const char *reason);
void need_program(const char *name);
void need_kernel_cores(void);

#define assert_query(inputs, sql, expected) assert_string_equal(query(inputs, sql), expected)
#define assert_contains(whole, part) check_contains(whole, part, true, __FILE__, __LINE__)
#define assert_lacks(whole, part) check_contains(whole, part, false, __FILE__, __LINE__)
#define assert_fails(outcome, status, part) check_failure(outcome, status, part, __FILE__, __LINE__)

void check_contains(const char *whole, const char *part, bool wanted, const char *file, int line);
void check_failure(struct outcome outcome, int status, const char *part, const char *file,
		   int line);

/* A command prefix that loads interfere.c into it. */
#define INTERFERE "LD_PRELOAD=$TARGETS/interfere.so "
/* One that runs it as a user without privilege. */
#define AS_NOBODY "setpriv --reuid 65534 --regid 65534 --clear-groups "

void overwrite_byte(const char *path, long offset, int byte);

/* Seeded, so that a failure repeats. */
uint64_t random_below(uint64_t limit);

void harness_add(const char *name, CMUnitTestFunction test);

/* Tests run in the order in which they are written. ONLY=PATTERN chooses among them. */
#define TEST(name)                                                                                 \
	static void name(void **state);                                                            \
	__attribute__((constructor(1000 + __COUNTER__))) static void add_##name(void)              \
	{                                                                                          \
		harness_add(#name, name);                                                          \
	}                                                                                          \
	static void name(void **state __attribute__((unused)))
