/* --every and --count: when each snapshot of a series is due, and when the series is over. */
#pragma once

#include "capture/linux/timed_waits.h"
#include "lib/base/array.h"
#include "lib/base/error.h"

struct followed {
	pid_t pid;
	uint64_t started;
};

/* A zeroed one is a single snapshot. */
struct series {
	uint64_t every; /* nanoseconds */
	int count;	/* 0 for no end */
	int taken;
	uint64_t beat, due; /* by clock_now; a snapshot that is held back is due after its beat */
	ARRAY(struct followed) processes;
	struct timed_waits waits;
};

/* The series ends when all that it follows have. */
void series_follow(struct series *series, pid_t pid);

/* Calls `take` for each snapshot, until the last, a failure, the end of the processes or Ctrl-C. */
struct error *series_run(struct series *series, struct error *(*take)(void *context),
			 void *context);

/* For a caller that itself sleeps until `due`: whether to take one. Either way `due` moves on. */
bool series_begin(struct series *series);
void series_free(struct series *series);
