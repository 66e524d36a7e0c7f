/*
 * Stops every thread of a process, and lets them go again, unharmed.
 *
 * Once they are stopped, nothing depends on pcap staying alive; until then, see survivor.h. Threads
 * are seized, not sent SIGSTOP, and their stops are only peeked at, so when the tracing thread ends
 * the kernel resumes each one with any signal that it was about to take. Call all of this from one
 * thread, and end that thread afterwards: a tracee that never stopped cannot be detached in any
 * other way.
 */
#pragma once

#include "capture/linux/cpu.h"
#include "capture/linux/procfs.h"
#include "capture/linux/target.h"

#include <signal.h>
#include <time.h>

struct tracee {
	pid_t tid;
	enum { TRACEE_LISTED, TRACEE_SEIZED, TRACEE_STOPPED, TRACEE_STUCK, TRACEE_GONE } stage;
	int held_signal;    /* it stopped to take this */
	bool group_stopped; /* job control had stopped it */
	bool interrupted;
	bool restarts;		 /* a wait, by our doing */
	struct task_stat before; /* just before the stop */
	const char *wchan;	 /* likewise */
	uint64_t waiting_sp; /* on ARM: it is known to be in no handler of a call made with this */
	struct cpu_state found;	  /* at the stop */
	struct cpu_state resumed; /* what it will go on with */
};

struct tracer {
	const struct target *target;
	struct arena *arena;
	ARRAY(struct tracee) tracees;
	id_list dying;		    /* no longer listed, but perhaps still ours to reap */
	uint64_t stopped_at, pause; /* nanoseconds */
	unsigned refusals;
	timer_t ticker;
};

/* Release the tracer even if this fails. */
struct error *tracer_stop(struct tracer *tracer, const struct target *target, struct arena *arena);
/* May be called again. */
void tracer_release(struct tracer *tracer);
/* In its place, for threads that we traced already: each stop is left for a later wait to find. */
void tracer_leave_stopped(struct tracer *tracer);
const struct tracee *tracer_first_stopped(const struct tracer *tracer);

/* Whether a stop fails this call with EINTR, so that the tracer has it start again. */
bool syscall_is_restarted(const char *name);

/* Makes waits return every few milliseconds, so that they can keep a deadline. */
struct error *ticker_start(timer_t *ticker);
void ticker_stop(timer_t ticker);

enum wait_result { WAIT_STOPPED, WAIT_ENDED, WAIT_TICK };

/* `status` is as ptrace(2) describes `status >> 8`. A tracee that has ended is reaped. */
enum wait_result tracee_wait(pid_t tid, int *status);
/* A thread that has taken the main one's id by exec heeds no request while its stop is only peeked
 * at. */
void tracee_accept_exec(pid_t tid);
/* Has a wait that the stop cut short start again. Needs `found`, and `resumed` the same. */
void tracee_hide_interruption(struct tracee *tracee);

#define SYSCALL_STOP (SIGTRAP | 0x80)

/* The signal that a tracee with this status is about to take; or 0. */
static inline int stop_signal(int status)
{
	return status >> 8 || status == SYSCALL_STOP ? 0 : status;
}
