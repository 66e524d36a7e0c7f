/*
 * Makes a stopped thread run a system call, using only code that its process already has.
 *
 * The call runs at a "syscall; return" sequence. The return leads to a sigreturn sequence, and the
 * stack holds a signal frame that says where to go from there. A tracer catches the thread before
 * that; if the tracer has died, the thread follows the frames by itself.
 */
#pragma once

#include "capture/linux/cpu.h"

struct gadgets {
	uint64_t syscall, sigreturn;
};

struct gadget_patterns {
	struct bytes syscall, sigreturn[2];
};

extern const struct gadget_patterns gadget_patterns;
/* Why this machine can do none of it; or NULL. */
extern const char *const inject_obstacle;

/* Bytes that are laid out here, and will lie at `address` in the target. */
struct scratch {
	uint64_t address;
	struct buffer *contents;
	uint64_t vector_state; /* the address that every frame restores it from */
};

/* Appends the thread's vector registers, as a signal frame holds them. */
bool inject_add_vector_state(struct buffer *out, const struct thread *thread);
/* Returns the stack pointer that leads into `state`, with `blocked` as the signal mask. */
uint64_t inject_add_frame(struct scratch *scratch, const struct gadgets *gadgets,
			  const struct cpu_state *state, uint64_t blocked);
/* Where a frame holds the first argument of its call. */
uint64_t inject_frame_argument(uint64_t frame);

/* `state`, about to make `call` and then to return through `frame`. */
struct cpu_state inject_call(const struct cpu_state *state, const struct gadgets *gadgets,
			     const struct cpu_syscall *call, uint64_t frame);
/* `state` after the restart of an interrupted call, which sigreturn would not make. */
struct cpu_state inject_restarted(const struct cpu_state *state);
struct cpu_syscall inject_clone(uint64_t flags, uint64_t stack, uint64_t parent_tid);
