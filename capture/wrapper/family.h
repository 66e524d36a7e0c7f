/*
 * The command's processes and threads, as their tracer knows them.
 *
 * As in tracer.h, stops are only peeked at, so a watcher that is killed costs the command nothing.
 */
#pragma once

#include "capture/linux/timed_waits.h"
#include "capture/linux/tracer.h"
#include "capture/wrapper/trap.h"
#include "lib/base/map.h"

/* A signal that may be the beginning of a crash, and where its thread was. */
struct fault {
	pid_t tid;
	siginfo_t signal; /* si_signo is 0 if there is none */
	struct cpu_state state;
};

typedef ARRAY(struct fault) fault_list;

struct scene;

struct member {
	pid_t pid;
	int directory; /* in /proc */
	enum {
		MEMBER_TRACED,
		MEMBER_LENT,	 /* to `borrowers` */
		MEMBER_RETURNED, /* and not all its threads are ours again yet */
		MEMBER_FREE,	 /* for good */
	} stage;
	unsigned borrowers;
	bool is_init;	      /* of a pid namespace: no fault ends it while it is traced */
	bool has_program;     /* of its own: it has run exec */
	bool shows_syscalls;  /* its threads stop at each */
	bool loads_mpi;	      /* likewise, until its libraries are there */
	bool judged;	      /* its end has been dealt with */
	bool crashed;	      /* and saved */
	bool diverted;	      /* it is on its way to an exit of our making */
	bool survives_faults; /* it has done so, or its runtime is known to */
	pid_t last_faulted;   /* a thread; or 0 */
	unsigned clones;
	struct trap trap;
	struct map fault_sites;
	struct scene *provisional; /* taken at a fault that it may yet survive */
	uint64_t dismissed_until;  /* by clock_now: it has been asked to end */
};

struct member_thread {
	pid_t tid;
	struct member *member;
	fault_list faults; /* the last at each of its latest places, oldest first */
	struct restarted_wait wait;
	uint64_t handled_sp; /* of the last system call at which a handler may have run */
};

typedef ARRAY(struct member *) member_list;

struct family {
	member_list members;
	ARRAY(struct member_thread) threads; /* the traced ones */
};

/* Adds the process, untraced as yet, if it is new. NULL if it has ended. */
struct member *family_member(struct family *family, pid_t pid);
struct member *family_find(const struct family *family, pid_t pid);
/* For one that is stopped. Adds it if it is new; the pointer lasts until the threads change. */
struct member_thread *family_thread(struct family *family, pid_t tid);
void family_forget_thread(struct family *family, pid_t tid);
void family_forget_threads(struct family *family, const struct member *member);
void family_remove(struct family *family, struct member *member);

/* Those that do the work, the likeliest first; with none, `command`, unless that is NULL. */
void family_list_programs(const struct family *family, struct member *command, member_list *out);

/* Traces all its threads. It is left MEMBER_RETURNED if another tracer still holds some. */
struct error *family_take(struct family *family, struct member *member);
/* Untraces it. A thread that is stuck in the kernel is let go when it is next resumed. */
void family_let_go(struct family *family, struct member *member);
/* Has each of its threads report a stop. */
void family_interrupt(const struct family *family, const struct member *member);
/* `status` is as from tracee_wait. Does nothing if a kill has moved the thread to another stop. */
void member_resume(const struct member *member, pid_t tid, int status, int signal);

bool member_is_alive(const struct member *member);
/* A shell, say, that is there only to run the real program. */
bool member_runs_others(const struct member *member);
bool member_uses_mpi(const struct member *member);
uint64_t member_size(const struct member *member);

enum disposition { SIGNAL_DEFAULT, SIGNAL_IGNORED, SIGNAL_CAUGHT };

enum disposition member_disposition(const struct member *member, pid_t tid, int signal);
