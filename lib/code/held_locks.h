/*
 * The locks that a frame's function must hold, for locks that record no owner. It holds one if
 * every path to its pc takes it last, or if every path from its pc gives it up first.
 */
#pragma once

#include "lib/code/routine.h"

/* These stand for locks that have no address in the program. */
enum { UNNAMED_CRITICAL = 1, ATOMIC_SECTION };

/* Start with only `program` set. */
struct lock_analysis {
	struct program *program;
	struct map effects, helpers; /* of functions, by address */
	struct map taken;	     /* what the paths through each routine hold */
	struct arena arena;
};

/* `awaited` is the lock that the frame's thread is waiting for; or 0. */
void frame_held_locks(struct lock_analysis *analysis, const struct frame *frame, uint64_t awaited,
		      address_list *out);
/* Every lock that its function is known to use, held or not. */
void frame_named_locks(struct lock_analysis *analysis, const struct frame *frame,
		       address_list *out);
void lock_analysis_free(struct lock_analysis *analysis);
