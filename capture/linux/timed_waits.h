/*
 * A stop makes some waits start their timeout again (see tracer.c), so a quick series could keep
 * them from ever expiring. This tells the series when to hold back and let one run out.
 */
#pragma once

#include "lib/base/map.h"

#include <sys/types.h>

struct timed_waits {
	struct map threads;
	unsigned snapshots; /* count each one here */
};

/* Whether a thread has been in one wait for longer than its timeout, and has not yet woken. */
bool timed_waits_are_overdue(struct timed_waits *waits, pid_t pid);
void timed_waits_free(struct timed_waits *waits);
