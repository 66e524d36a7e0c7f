/*
 * No call is injected on ARM. By the stop, the kernel has set an interrupted call back, and holds
 * in variables of its own whether a handler is to cancel that, and whether a timeout is to go on.
 * A thread that ran anything else first would lose both.
 */
#include "capture/linux/inject.h"

const char *const inject_obstacle = "a fork is supported only on x86-64";
const struct gadget_patterns gadget_patterns;

/* The obstacle keeps all of these from being called. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

bool inject_add_vector_state(struct buffer *out, const struct thread *thread)
{
	abort();
}

uint64_t inject_add_frame(struct scratch *scratch, const struct gadgets *gadgets,
			  const struct cpu_state *state, uint64_t blocked)
{
	abort();
}

uint64_t inject_frame_argument(uint64_t frame)
{
	abort();
}

struct cpu_state inject_call(const struct cpu_state *state, const struct gadgets *gadgets,
			     const struct cpu_syscall *call, uint64_t frame)
{
	abort();
}

struct cpu_state inject_restarted(const struct cpu_state *state)
{
	abort();
}

struct cpu_syscall inject_clone(uint64_t flags, uint64_t stack, uint64_t parent_tid)
{
	abort();
}

/* NOLINTEND(misc-unused-parameters) */
