/*
 * A stop makes some waits start their timeout again (see tracer.c), so a quick series could keep
 * them from ever expiring. This tells the series when to hold back and let one run out.
 */
#pragma once

#include "capture/linux/cpu.h"
#include "lib/base/map.h"

#include <sys/types.h>

struct timed_waits {
	struct map threads;
	unsigned snapshots; /* count each one here */
};

/* Whether a thread has been in one wait for longer than its timeout, and has not yet woken. */
bool timed_waits_are_overdue(struct timed_waits *waits, pid_t pid);
void timed_waits_free(struct timed_waits *waits);

/* For a tracer that sees every stop of a thread, and so can end such a wait itself. */
struct restarted_wait {
	uint64_t call, since, switches;
};

/* At a stop that has cut the call short. If its time is up, gives the result that says so. */
bool timed_wait_has_expired(struct restarted_wait *wait, pid_t tid, const struct cpu_syscall *call,
			    long *result);
