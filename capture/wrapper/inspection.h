/* A look at the stacks of a watched process. Its threads stay stopped until they are resumed. */
#pragma once

#include "capture/linux/regions.h"
#include "capture/wrapper/family.h"
#include "lib/debuginfo/program.h"

#define AUTO_INSPECTION CLEANUP(inspection_end) struct inspection

struct inspection {
	struct target target;
	struct snapshot *view; /* with no threads if it cannot be looked into */
	struct catalog catalog;
	struct program *program;
	struct arena arena;
};

void inspection_begin(struct inspection *inspection, const struct member *member);
void inspection_end(struct inspection *inspection);

/*
 * Of one thread's faults, the first that it is not done with; or NULL. Either it is in code that
 * the fault led to, such as its handler, or it is at the fault and taking `signal`, which may be 0.
 */
const struct fault *inspection_find_ongoing(struct inspection *inspection,
					    const struct fault *faults, size_t count, int signal);
/* These return a thread's id, or 0. */
pid_t inspection_find_exiting(const struct inspection *inspection);
pid_t inspection_find_mpi_abort(struct inspection *inspection);

/* The function's address; or 0. */
uint64_t inspection_locate_mpi_abort(struct inspection *inspection);

/* Whether it is just as the fault found it: before its handler, or back from one that gave up. */
bool thread_is_at(const struct fault *fault);
