/* Where LLVM's libomp keeps things on x86-64, in bytes. The names follow its own structures. */
#pragma once

#include "capture/openmp/model.h"

/* The same in versions 14 to 23. */
enum {
	KMP_THREAD_PTHREAD = 24,
	KMP_THREAD_NUMBER = 32,
	KMP_THREAD_GLOBAL_NUMBER = 36,
	KMP_THREAD_TEAM = 64,
	KMP_THREAD_ROOT = 72,
	KMP_ROOT_TEAM = 8,

	KMP_LOCKS_IN_A_ROW = 1024,

	KMP_TEAM_ARRIVALS = 64, /* a line of 64 bytes for each kind of barrier */
	KMP_TEAM_OUTER_NUMBER = 384,
	KMP_TEAM_SOURCE = 392,
	KMP_TEAM_PARENT = 400,
	KMP_TEAM_TASK_TEAMS = 424,
	KMP_TEAM_ARGUMENTS = 512,
	KMP_TEAM_SIZE = 524,
	KMP_TEAM_ENTRY = 528,
	KMP_TEAM_THREADS = 832,
	KMP_TEAM_IMPLICIT_TASKS = 840,
	KMP_TEAM_LEVEL = 848,
	KMP_TEAM_SERIAL_DEPTH = 904,
	KMP_TEAM_ACTIVE_LEVEL = 924,

	KMP_TASK_FLAGS = 4,
	KMP_TASK_TEAM = 8,
	KMP_TASK_PARENT = 24,
	KMP_TASK_SOURCE = 40,
	KMP_TASK_WAITER = 60, /* its global number plus one, while it waits */
	KMP_TASK_ICVS = 64,
	KMP_TASK_OPEN_CHILDREN = 132,
	KMP_TASK_GROUP = 136,
	KMP_TASK_DEPEND_TABLE = 144,
	KMP_TASK_DEPEND_NODE = 152,
	KMP_TASK_SIZE = 320,
	KMP_TASK_ENTRY = 328,

	KMP_SOURCE_TEXT = 16,
};

/* The words of the table that libomp fills for OMPD, whether or not anyone asks. */
enum kmp_word {
	KMP_CURRENT_TASK = 0,
	KMP_TOOL_THREAD = 3,
	KMP_TOOL_TEAM = 5,
	KMP_DYNAMIC = 22,
	KMP_MAX_ACTIVE_LEVELS,
	KMP_THREADS_WANTED,
	KMP_BIND,
	KMP_SCHEDULE,
	KMP_DEFAULT_DEVICE,
	KMP_THREAD_LIMIT,
	KMP_TOOL_TASK,
	KMP_FRAME = 40,
	KMP_SCHEDULER,
	KMP_TASK_DATA,
	KMP_TEAM_DATA,
	KMP_STATE,
	KMP_WAIT_ID,
	KMP_THREAD_DATA,
	KMP_EXIT_FRAME = 49,
	KMP_ENTER_FRAME,
	KMP_OFFSET_COUNT = 54,
};

struct libomp {
	uint64_t offsets[KMP_OFFSET_COUNT];
	uint64_t threads;		/* the address of the pointer to the array */
	uint64_t debugging, tool_flags; /* either makes it track states */
	uint64_t lock_table;
};

static inline uint64_t kmp_offset(const struct omp_runtime *runtime, enum kmp_word word)
{
	return ((const struct libomp *)runtime->layout)->offsets[word];
}

static inline uint64_t kmp_current_task(const struct omp_thread *thread)
{
	return omp_word(thread->runtime,
			thread->address + kmp_offset(thread->runtime, KMP_CURRENT_TASK));
}

/* The text of a source record; or 0. */
static inline uint64_t kmp_source_text(const struct omp_runtime *runtime, uint64_t record)
{
	return record ? omp_word(runtime, record + KMP_SOURCE_TEXT) : 0;
}

struct omp_thread *libomp_thread_numbered(const struct omp_runtime *runtime,
					  uint32_t global_number);
/* The lock of its own that libomp uses for the omp_lock_t at `address`; or 0. */
uint64_t libomp_inner_lock(const struct omp_runtime *runtime, uint64_t address);
/* A variable that libomp sets from the environment; 0 if it cannot be told. */
uint64_t libomp_find_setting(const struct omp_runtime *runtime, struct bytes data,
			     const char *name);
void libomp_read_threads(struct omp_runtime *runtime, const struct device *host);
void libomp_read_waits(struct omp_runtime *runtime);
void libomp_read_tasks(struct omp_runtime *runtime);
/* Calls `visit` for each ring of queued tasks that the region has. */
void libomp_each_queue(struct omp_region *region,
		       void (*visit)(struct omp_region *region, uint64_t queue));
/* The task, added if it is new; NULL if it is none. */
struct omp_task *libomp_task_at(struct omp_runtime *runtime, uint64_t address);
/* Adds the tasks that wait for this one or for its children, and their edges. */
void libomp_read_dependencies(struct omp_task *task, struct map *listings);
void libomp_name_dependencies(struct omp_runtime *runtime, struct map *listings);

enum {
	KMP_QUEUE_RING = 128,
	KMP_QUEUE_CAPACITY = 136,
	KMP_QUEUE_HEAD = 140,
	KMP_QUEUE_COUNT = 148
};
