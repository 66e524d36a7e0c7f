/*
 * Copies most of a process's memory while it runs, so that the stop covers only what it has written
 * since. The steps are declared in their order. One that finds the method unfit clears `is_fit`.
 */
#pragma once

#include "capture/linux/loan.h"
#include "lib/snapshot/core_write.h"

struct precopy {
	const struct target *target;
	struct regions *regions;
	struct loan *loan;
	struct core_writer *writer;
	struct snapshot *draft; /* as of the first stop; it decides where memory lies in the file */

	bool is_fit;
	bool is_swept;		  /* the process keeps rewriting most of its memory */
	int tracking;		  /* -1 until that stop */
	uint64_t size, allowance; /* of private memory; and of what may be left for the last stop */
	uint64_t untracked;	  /* what is left for it in any case */
	uint64_t room;		  /* that this may take in memory */
	range_list copied;	  /* or yet to be */
	range_list in_use, unchanged; /* of the tracked pages, at the last stop */
};

/* The process runs, and `draft` is empty. Returns `is_fit`; so far the process is untouched. */
bool precopy_plan(struct precopy *precopy);
/* It is stopped. */
struct error *precopy_begin(struct precopy *precopy, const struct tracer *tracer);
/* It runs. */
struct error *precopy_protect(struct precopy *precopy);
/*
 * It is stopped again. So every system call that could have pinned a page before its protection has
 * ended, and no write from here on goes unnoticed.
 */
void precopy_confirm(struct precopy *precopy, const struct tracer *tracer);
/* It runs. */
struct error *precopy_copy(struct precopy *precopy);
/* It is stopped for the last time, and confirmed again. Brings `regions` up to date, and finds
 * `unchanged`. */
struct error *precopy_settle(struct precopy *precopy, struct arena *arena);
/* Moves the extents that need no copying again from `memory` to `ahead`. */
void precopy_divide(const struct precopy *precopy, extent_list *memory, extent_list *ahead);
/* It runs. Ends the tracking, and checks the traits that were not read during the stop. */
void precopy_check(struct precopy *precopy);
/* Leaves `draft` to the caller. May be called again. */
void precopy_end(struct precopy *precopy);
