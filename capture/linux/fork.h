/*
 * Has a stopped process fork, so that its memory can be copied while it runs on.
 *
 * It is the helper that forks, so the copy is no child of the target's. It never runs, and the
 * kernel kills it when the tracing thread ends.
 */
#pragma once

#include "capture/linux/loan.h"

struct fork_result {
	pid_t copy;
	const char *obstacle; /* why there is none */
};

/* Unless this fails, the thread is stopped and as it was, copy or no copy. */
struct error *fork_target(const struct target *target, const struct loan *loan,
			  const struct thread *thread, struct fork_result *ret);
/* Wipes what the fork left in the copy's memory, and puts it first in line for the OOM killer. */
struct error *fork_open_copy(pid_t copy, const struct loan *loan, struct target *ret);
