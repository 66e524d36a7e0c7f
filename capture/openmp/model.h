/*
 * What the OpenMP runtimes of one process were doing. It is worked out from memory and modules
 * alone, so the same code serves snapshots, live processes and other writers' cores. Whatever a
 * runtime does not record, or was just changing, is NULL, 0 or not `known`.
 */
#pragma once

#include "lib/code/blocking.h"

#define OMP_TASK_LIMIT (1 << 24)
#define OMP_TEAM_LIMIT (1 << 16)
#define OMP_LEVEL_LIMIT (1 << 12)

/* The ICVs that each task has its own copy of. Tasks with the same values share one of these. */
struct task_icvs {
	struct maybe dynamic, threads, default_device, thread_limit, max_active_levels, bind;
	const char *schedule;
};

struct process_icvs {
	struct maybe stack_size, cancel, max_task_priority, debug, display_affinity, tool,
		processors;
	const char *affinity_format, *tool_libraries, *tool_verbose_init;
};

/* Where a runtime keeps those; 0 for one that it lacks or hides. */
struct process_icv_places {
	uint64_t stack_size, cancel, max_task_priority, debug, display_affinity, tool, processors;
	uint64_t affinity_format, tool_libraries, tool_verbose_init;
	uint8_t flag_size;
};

struct omp_runtime {
	struct openmp *openmp;
	struct loaded_module *module;
	bool is_linked_in; /* the module is the program itself */
	const struct omp_reader *reader;
	const void *layout; /* the reader's own; NULL until it has been recognised */
	enum omp_status { OMP_READ, OMP_NOT_STARTED, OMP_UNKNOWN_LAYOUT, OMP_MISSING_FILE } status;
	const char *versions; /* that have this layout */
	const char *failure;  /* of the OMPD library */
	bool by_ompd;
	bool tracks_states; /* OMP_DEBUG or a tool makes it record more */
	bool torn;	    /* a structure failed its checks, so something may be missing */
	struct maybe openmp_version, ompd_api_version;
	const char *version_text, *ompd_version_text;
	uint64_t unnamed_critical; /* its lock */
	struct process_icv_places icv_places;
	struct process_icvs icvs;
	struct map regions, tasks; /* by address */
	struct map threads;	   /* by the address of the runtime's record */
	struct map shared_icvs;
};

struct omp_region {
	struct omp_runtime *runtime;
	uint32_t number; /* from 0, in the order of `openmp.regions` */
	uint64_t team;	 /* the runtime's record; 0 if it has none */
	struct omp_region *parent;
	uint32_t level, active_level, team_size;
	struct omp_thread **members;	  /* by thread number; NULL where it was not found */
	struct omp_task **implicit_tasks; /* likewise */
	uint32_t lost_threads;		  /* that the team counts on, and that do not exist */

	bool barrier_awaits_tasks; /* every thread has reached it */
	uint64_t entry;		   /* the function that its threads run */
	uint64_t source;	   /* libomp's text that names the directive */
	uint64_t tool_data;
	uint64_t fingerprint; /* changes whenever the team passes a barrier, or starts a task */
};

enum task_state { TASK_RUNNING, TASK_SUSPENDED, TASK_QUEUED, TASK_BLOCKED, TASK_DONE };

struct omp_task {
	struct omp_runtime *runtime;
	uint32_t number;
	uint32_t thread_number; /* of an implicit task */
	enum task_state state;
	bool is_explicit;
	bool undeferred; /* it runs on top of its parent */
	struct maybe final, tied;
	uint64_t address; /* 0 for one that the runtime only implies */
	struct omp_task *parent, *scheduler;
	struct omp_region *region;
	struct omp_thread *thread;
	uint64_t entry, source, tool_data, exit_frame, enter_frame;
	const struct task_icvs *icvs; /* NULL if they are unknown */
};

struct omp_dependency {
	struct omp_task *task, *predecessor;
	uint64_t address;
};

enum omp_wait {
	OMP_NO_WAIT,
	OMP_IDLE,
	OMP_BARRIER, /* of a kind that only the stack can tell */
	OMP_INNER_BARRIER,
	OMP_REDUCTION_BARRIER,
	OMP_FINAL_BARRIER,
	OMP_TASKWAIT,
	OMP_TASKGROUP,
	OMP_LOCK,
	OMP_CRITICAL,
	OMP_ATOMIC,
	OMP_ORDERED,
};

static inline bool omp_wait_is_barrier(enum omp_wait wait)
{
	return wait >= OMP_BARRIER && wait <= OMP_FINAL_BARRIER;
}

struct omp_thread {
	struct omp_runtime *runtime;
	const struct thread *thread;
	uint64_t address;
	struct omp_region *region; /* the innermost */
	uint32_t thread_number;
	struct omp_task *task;
	struct maybe global_number;
	struct blockage blockage;
	enum omp_wait wait;
	uint64_t wait_address; /* the program's own lock, or the word that it waits on */
	uint64_t inner_lock;   /* libomp's own, to which the program's leads */
	struct omp_thread *lock_owner;
	const char *recorded_state;
	uint64_t wait_id, tool_data;
};

struct openmp {
	struct program *program;
	size_t task_limit;
	uint64_t reads_left, seats_left; /* so that damaged memory costs no more than its size */
	bool over_limit;
	ARRAY(struct omp_runtime *) runtimes;
	ARRAY(struct omp_region *) regions; /* a parent comes before its children */
	ARRAY(struct omp_thread *) threads;
	ARRAY(struct omp_task *) tasks;
	ARRAY(struct omp_dependency) dependencies;
	struct arena state; /* holds all that a reading finds */
	struct arena arena; /* holds the runtimes */
};

struct omp_reader {
	const char *name;
	/* Sets `layout`, `icv_places` and the versions, or else `status`. It needs no thread to be
	 * stopped. */
	void (*recognize)(struct omp_runtime *runtime);
	void (*read_threads)(struct omp_runtime *runtime, const struct device *host);
	void (*read_tasks)(struct omp_runtime *runtime);
};

extern const struct omp_reader libgomp_reader, libomp_reader;

/* The rest is for readers. Memory that was not captured reads as 0, and so fails their checks. */

uint64_t omp_word(const struct omp_runtime *runtime, uint64_t address);
uint32_t omp_int(const struct omp_runtime *runtime, uint64_t address);

/* A function of the runtime; 0 if it has none of that name. */
uint64_t omp_function(const struct omp_runtime *runtime, const char *name);
/* A private variable; 0 if the runtime is stripped. */
uint64_t omp_private_symbol(const struct omp_runtime *runtime, const char *name);
/* Unknown if `address` is 0. */
struct maybe omp_variable(const struct omp_runtime *runtime, uint64_t address, size_t size);
/* The text that the pointer at `address` leads to; or NULL. */
const char *omp_text_variable(const struct omp_runtime *runtime, uint64_t address);
/* The rest of the first line of text in its file that starts so; or NULL. */
const char *omp_text_in_file(const struct omp_runtime *runtime, const char *start);
/* A copy of its writable data, to free. */
struct bytes omp_writable_data(const struct omp_runtime *runtime, uint64_t *address);

struct omp_thread *omp_add_thread(struct omp_runtime *runtime, const struct thread *thread,
				  uint64_t address);
/* NULL for a size that no real team has. */
struct omp_region *omp_add_region(struct omp_runtime *runtime, uint64_t team,
				  struct omp_region *parent, uint32_t team_size);
/* A thread joins its innermost region first. `region` may be NULL. */
void omp_join(struct omp_thread *thread, struct omp_region *region, uint32_t thread_number);
/* NULL once there are too many. */
struct omp_task *omp_add_task(struct omp_runtime *runtime, uint64_t address,
			      struct omp_region *region, bool is_explicit);
struct omp_task *omp_add_implicit_task(struct omp_region *region, uint32_t thread_number,
				       uint64_t address);
/* `task` may be NULL. */
void omp_set_current_task(struct omp_thread *thread, struct omp_task *task);
const struct task_icvs *omp_share_icvs(struct omp_runtime *runtime, struct task_icvs icvs,
				       uint32_t schedule_kind, bool monotonic, uint32_t chunk);
/* Only damaged memory can make a task its own ancestor, but every later walk relies on this. */
void omp_cut_cycles(struct openmp *openmp);
/* Mixes the memory into the region's fingerprint. */
void omp_note_progress(struct omp_region *region, uint64_t address, size_t size);

#define omp_each(item, list, of_runtime)                                                           \
	for (size_t item##_index = 0; item##_index < (list)->count; item##_index++)                \
		for (typeof(*(list)->items) item = (list)->items[item##_index];                    \
		     item && item->runtime == (of_runtime); item = NULL)
