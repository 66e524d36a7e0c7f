/* The machine's view of a call stack. */
#pragma once

#include "lib/debuginfo/program.h"

enum frame_origin {
	FROM_REGISTERS,
	FROM_UNWIND_TABLE,
	FROM_SIGNAL_CONTEXT,
	FROM_FRAME_POINTER, /* a guess: it can skip a caller */
	FROM_CALL,	    /* the callee had not begun, as after a call through a bad pointer */
	FROM_DRIVER,	    /* a GPU's dump lists it */
	FROM_INTERRUPT,
	FROM_EPILOGUE, /* by following the instructions to a return */
};

struct frame_rule;
struct saved_register;

struct frame {
	uint64_t pc;
	struct maybe cfa;
	enum frame_origin origin;
	bool signal_stub; /* a handler returns here */
	bool past_fault;  /* the instruction before the pc raised the interrupt */
	register_mask known;
	uint64_t *registers; /* by DWARF number, arch->frame_registers of them */
	/* In their place on a GPU; see gpu_frames.h. */
	const struct frame_rule *callee_rule;
	const struct saved_register *saved;
	size_t saved_count;
	uint64_t calling_lanes; /* that went on into the callee, where lanes share a pc; or 0 */
};

struct trace {
	struct program *program;
	const struct thread *thread;
	const struct lane *lane; /* only if it has a stack of its own */
	struct arena *arena;
	ARRAY(struct frame) frames; /* innermost first */
	const char *broken;	    /* why it ends early; NULL if it reaches the outermost frame */
};

static inline bool frame_was_interrupted(const struct frame *frame)
{
	return frame->origin == FROM_REGISTERS || frame->origin == FROM_SIGNAL_CONTEXT ||
	       frame->origin == FROM_INTERRUPT;
}

/* A return address may already belong to the next line, or the next function. */
static inline uint64_t frame_lookup_pc(const struct frame *frame)
{
	return frame->pc -
	       (frame->past_fault || !(frame_was_interrupted(frame) || frame->signal_stub));
}

static inline struct maybe frame_register(const struct frame *frame, uint64_t number)
{
	return has_register(frame->known, number) ? known(frame->registers[number])
						  : (struct maybe){ 0 };
}

static inline void frame_set_register(struct frame *frame, int number, struct maybe value)
{
	frame->registers[number] = value.value;
	frame->known = value.known ? frame->known | only_register((uint64_t)number)
				   : frame->known & ~only_register((uint64_t)number);
}
