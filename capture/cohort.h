/*
 * Keeps the captures of a job's ranks in step. Each runs in a process of its own, and they share
 * this memory. Nobody leads: one that hangs or dies delays the others by two seconds at most.
 * Every function that a reader calls takes NULL, for a process that is captured alone.
 */
#pragma once

#include "lib/base/progress.h"
#include "lib/snapshot/snapshot.h"

#define PROBLEM_JOB "job"

/* No capture passes one of these before all have reached it. */
enum cohort_stage {
	COHORT_READY,	/* to stop its process */
	COHORT_STOPPED, /* so that no rank writes to memory that another shares */
	COHORT_COPIED,	/* or forked; the process may run again */
	COHORT_STAGES,
};

enum cohort_place { COHORT_IN_MEMORY, COHORT_ON_DISK, COHORT_PLACES };

struct cohort_member {
	struct cohort *cohort;
	_Atomic unsigned reached; /* how many stages */
	_Atomic bool has_turn;
	bool late;
	uint64_t stopped_at; /* by clock_now */
};

struct cohort {
	_Atomic int awaited[COHORT_STAGES];
	_Atomic int64_t room[COHORT_PLACES]; /* bytes left for snapshots */
	uint64_t size; /* of what forks of all the processes would share with them */
	sem_t turns;
	struct progress progress;
	size_t count;
	struct cohort_member members[];
};

struct cohort *cohort_create(size_t count, uint64_t size, uint64_t memory, uint64_t disk);
void cohort_destroy(struct cohort *cohort);

/* Waits for the others. If they have gone on without it, the snapshot says so. */
void cohort_meet(struct cohort_member *member, enum cohort_stage stage, struct snapshot *snapshot);
/* Compressing takes much memory, so only one for each CPU does it at a time. */
void cohort_take_turn(struct cohort_member *member);
/* Nobody waits for it any more. Anyone may say so, and more than once. */
void cohort_leave(struct cohort_member *member);

/* Whether `size` more bytes of snapshot fit beside the others. Left to race, all could fail. */
bool cohort_claim_room(struct cohort_member *member, enum cohort_place place, uint64_t size);
