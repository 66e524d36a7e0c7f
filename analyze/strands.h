/* The call stack of each lane. Lanes with the same one share it: a GPU has very many. */
#pragma once

#include "analyze/world.h"

/* A frame as the source sees it: a machine frame holds one, and one more for each inlined call. */
struct call {
	const struct frame *frame;
	struct loaded_module *module;
	struct places *places; /* of the whole machine frame */
	struct place *place;
	uint32_t depth, frame_index;
	bool displaced; /* an inactive lane waits somewhere in this function; nothing says where */
};

struct stack;
struct local;

struct strand {
	const struct trace *trace; /* of the first lane that has it */
	ARRAY(struct call) calls;  /* innermost first */
	size_t first_frame;	   /* of the trace, for an inactive lane; else SIZE_MAX */
	struct strand *next;
	/* Kept for the tables. */
	struct stack *stack;
	ARRAY(struct local) locals;
	bool locals_listed;
};

/* One lane's saved registers, kept until another lane is evaluated. */
struct lane_trace {
	struct trace trace;
	struct arena arena;
};

struct strand *lane_strand(struct world *world, struct actor *actor, const struct lane *lane);
/* `actor` is the one that lists it. */
void strand_free(struct strand *strand, const struct actor *actor);
/*
 * For evaluating in one of the lane's calls, or with NULL, outside any frame. Without `kept`, it is
 * good only for a lane that has no state of its own, or for listing variables.
 */
struct context lane_context(struct actor *actor, const struct lane *lane, const struct call *call,
			    struct lane_trace *kept, struct arena *arena);
void lane_trace_free(struct lane_trace *kept);

const char *call_function(const struct call *call);
