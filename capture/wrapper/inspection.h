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

/* Whether the fault's thread is in code that the fault led to, such as its handler. */
bool inspection_is_handling(struct inspection *inspection, const struct fault *fault);
/* Whether it is just as the fault found it: before its handler, or back from one that gave up. */
bool inspection_is_at(const struct inspection *inspection, const struct fault *fault);
/* These return a thread's id, or 0. */
pid_t inspection_find_exiting(const struct inspection *inspection);
pid_t inspection_find_mpi_abort(struct inspection *inspection);

/* The function's address; or 0. */
uint64_t inspection_locate_mpi_abort(struct inspection *inspection);

struct fault fault_of(pid_t tid, const struct cpu_state *state);
