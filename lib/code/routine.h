/* One function's instructions, and the paths through them. */
#pragma once

#include "lib/code/callee.h"

#define NO_NODE UINT32_MAX
#define ARGUMENT_REGISTERS 3

struct node {
	struct instruction instruction;
	uint32_t next, branch; /* or NO_NODE */
	bool calls;	       /* `callee`, perhaps by a jump */
	bool leaves;	       /* control may leave the function, or go where we cannot tell */
	bool is_entry;	       /* control may come from outside, or from where we cannot tell */
	bool is_join;	       /* a jump leads here */
	struct callee callee;
	struct maybe arguments[ARGUMENT_REGISTERS]; /* of the call, where they are constant */
};

struct routine {
	ARRAY(struct node) nodes; /* by address */
	uint32_t start;
};

/* The function that holds `address`; NULL if it has no symbol, or cannot all be decoded. */
struct routine *routine_at(struct program *program, uint64_t address);
/* The call that a frame is in, or the instruction that it would run next. */
const struct node *routine_frame_node(struct program *program, const struct frame *frame,
				      struct routine **routine);
/* An argument of the call that a frame is in, if the frame still has what it was made from. */
struct maybe frame_call_argument(struct program *program, const struct frame *frame,
				 unsigned index);
/* A jump that leaves a function, if all such go to one other. `only` is set if there is just one.
 */
const struct node *routine_tail_call(struct program *program, uint64_t function, bool *only);
/* Shows `visit` each call that `start` leads to, with the values along the first path to it. */
void routine_visit_calls(struct program *program, const struct routine *routine, uint32_t start,
			 const struct tracker *tracker,
			 void (*visit)(void *context, const struct node *node,
				       const struct tracker *tracker),
			 void *context);
/* Adds to `marked` every node that a marked one leads to, going on from none that is `closed`. */
void routine_spread(const struct routine *routine, bool *marked, const bool *closed);

/* The register of a call's first, second or third argument. */
static inline int argument_register(unsigned index)
{
	return (const int[]){ RDI, RSI, RDX }[index];
}
