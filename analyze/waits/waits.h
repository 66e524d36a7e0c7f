/* What each thread is blocked on, and who holds that. */
#pragma once

#include "analyze/layers.h"
#include "analyze/openmp.h"
#include "lib/code/held_locks.h"

enum wait_kind {
	WAIT_NONE,
	WAIT_MUTEX,
	WAIT_RWLOCK,
	WAIT_SPINLOCK,
	WAIT_CONDITION,
	WAIT_SEMAPHORE,
	WAIT_JOIN,
	WAIT_BARRIER,
	WAIT_LOCK,
	WAIT_CRITICAL,
	WAIT_ATOMIC,
	WAIT_ORDERED,
	WAIT_TASKWAIT,
	WAIT_TASKGROUP,
	WAIT_IDLE,
	WAIT_MPI,
	WAIT_PIPE,
	WAIT_FILE_LOCK,
	WAIT_CHILD,
	WAIT_SLEEP,
	WAIT_SYSCALL,
};

struct wait {
	struct actor *actor;
	struct blockage blockage;
	struct excursion excursion;
	enum wait_kind kind;
	uint64_t address;
	const char *object;
	bool unnamed; /* a critical without a name */
	struct actor *owner;
	bool inferred;
	struct maybe owner_pid;
	const struct omp_thread *omp; /* for a wait in an OpenMP runtime */
	enum omp_wait omp_wait;
};

/* Its kind is WAIT_NONE if the thread is not waiting. */
const struct wait *actor_wait(struct world *world, struct actor *actor);

/* The rest joins the files of this folder. */

struct inquiry {
	struct world *world;
	struct input *input;
	struct program *program;
	struct lock_analysis *locks;
	struct wait *waits; /* one for each of the host's threads */
	size_t count;
	struct map by_tid, by_pointer; /* their actors, by inner tid and by thread pointer */
};

struct wait *wait_of(const struct inquiry *inquiry, const struct thread *thread);
/* Whether a function on the way from the program to the wait has `part` in its name. */
bool wait_passes_through(const struct wait *wait, const char *part);
/* The innermost OpenMP runtime on that way, which may have called the C library; or NULL. */
const struct omp_runtime *wait_runtime(const struct wait *wait);

void classify_openmp(const struct inquiry *inquiry, const struct omp_thread *thread);
void classify_pthread(const struct inquiry *inquiry, struct wait *wait);
/* These two need every wait to have its kind. */
void infer_holders(const struct inquiry *inquiry);
void find_awaited_threads(const struct inquiry *inquiry);
