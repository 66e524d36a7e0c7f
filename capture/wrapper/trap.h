/*
 * A breakpoint at MPI_Abort. That call has the launcher kill the job, in some cases at once and
 * with the watcher, so the rank's exit comes too late. It is the only place that gets one: if the
 * watcher is killed, the breakpoint stays, and ends a process that was ending anyway.
 */
#pragma once

#include "capture/linux/cpu.h"

#define TRAP_CONTEXT 16

struct trap {
	uint64_t address;	    /* 0 if there is none */
	uint64_t run;		    /* of the program: the next may have privileges */
	uint8_t code[TRAP_CONTEXT]; /* that belongs there */
};

/* `directory` is the process's, in /proc. */
void trap_place(struct trap *trap, int directory, uint64_t address);
/* Puts it in or takes it out, unless the library has been unloaded, or the program replaced. */
void trap_arm(const struct trap *trap, int directory, bool armed);
/* For a thread that has stopped with SIGTRAP. If the trap is why, moves it back to the call. */
bool trap_has_sprung(const struct trap *trap, pid_t tid, struct cpu_state *state);
