/*
 * Makes system calls in the address space of a stopped process.
 *
 * The borrowed thread starts a helper that shares its memory. The helper drops every descriptor,
 * runs an errand and ends, and the thread reaps it, all within the stop. What the helper opens or
 * starts is thus never the target's, even if pcap dies.
 */
#pragma once

#include "capture/linux/loan.h"

/* Of the helper, and so of its children. */
#define COPY_NAME "pcap-copy"

struct script;

struct errand {
	long (*run)(const struct script *script, pid_t helper);
	bool leaves_orphan;

	long result;	      /* of `run`; negative if anything failed */
	const char *obstacle; /* why no helper was tried */
};

/* Unless this fails, the thread is stopped and as it was, whatever came of the errand. */
struct error *helper_run(const struct target *target, const struct loan *loan,
			 const struct thread *thread, struct errand *errand);
/* For an errand. Negative if the call failed. A child that it starts is traced, and stopped. */
long helper_call(const struct script *script, struct cpu_syscall made);
/* Restores the borrowed stack, in the memory of the process or of a copy. */
bool helper_wipe_traces(int memory, const struct loan *loan);
