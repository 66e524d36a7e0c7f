/* Where GCC's libgomp keeps things on x86-64, in bytes. The names follow its own structures. */
#pragma once

#include "capture/openmp/model.h"

/* The same in every version. */
enum {
	GOMP_THREAD_STATE = 16,

	GOMP_STATE_TEAM = 0,
	GOMP_STATE_THREAD_NUMBER = 24,
	GOMP_STATE_LEVEL = 28,

	GOMP_TEAM_SIZE = 0,
	GOMP_TEAM_OUTER_STATE = 8,
	GOMP_TEAM_BARRIER_TOTAL = 128,
	GOMP_TEAM_GENERATION = 132,
	GOMP_TEAM_AWAITED = 192,
	GOMP_TEAM_AWAITED_AT_END = 196,
	GOMP_TEAM_QUEUE = 1288,
	GOMP_TEAM_TASK_COUNTS = 1320,
	GOMP_TEAM_IMPLICIT_TASKS = 1344,

	GOMP_POOL_LAST_TEAM = 16,
	GOMP_POOL_DOCK = 68,

	GOMP_TASK_PARENT = 0,
	GOMP_TASK_CHILDREN = 8,
	GOMP_TASK_GROUP = 40,
	GOMP_TASK_SUCCESSORS = 48,
	GOMP_TASK_WAIT = 64,
	GOMP_LARGEST_TASK = 224,

	GOMP_WAIT_SEMAPHORE = 16,
	GOMP_GROUP_QUEUE = 8,
};

struct libgomp_family {
	const char *versions;
	uint16_t thread_task; /* then the release semaphore at +8, and the pool at +16 */
	uint16_t team_releases;
	uint16_t task_depend_count; /* then the open predecessors at +8 */
	uint16_t task_nodes, task_icvs, task_entry, task_kind, task_final, task_size;
	bool levels_in_task;
};

struct libgomp {
	struct libgomp_family family;
	uint64_t thread_offset; /* from the thread pointer */
	uint64_t global_icvs, atomic_lock;
	uint64_t max_active_levels; /* where it is a global */
};

static inline const struct libgomp_family *libgomp_family(const struct omp_runtime *runtime)
{
	return &((const struct libgomp *)runtime->layout)->family;
}

void libgomp_read_threads(struct omp_runtime *runtime, const struct device *host);
void libgomp_read_tasks(struct omp_runtime *runtime);
