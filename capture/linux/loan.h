/* Finds what a fork must borrow from the target: some code, a thread, and unused stack. */
#pragma once

#include "capture/linux/inject.h"
#include "capture/linux/regions.h"
#include "capture/linux/tracer.h"

#define LOAN_SCRATCH_SIZE (16 * KIB)

struct loan {
	struct gadgets gadgets;
	struct tracee *tracee;
	uint64_t scratch; /* holds only zeros */
};

/* Each returns the reason why there is nothing to borrow, or NULL. */

/* Before the stop, since it reads much code. */
const char *loan_find_code(struct loan *loan, const struct target *target,
			   const struct regions *regions);
const char *loan_find_thread(struct loan *loan, const struct tracer *tracer,
			     const struct regions *regions);

/* The borrowed thread, as the snapshot of this stop has it. */
const struct thread *loan_thread(const struct loan *loan, const struct snapshot *snapshot);

/* The mapping of the thread's stack, if it is certainly the main or a pthread stack. */
const struct region *proven_stack(const struct regions *regions, const struct cpu_state *state,
				  uint64_t inside);
