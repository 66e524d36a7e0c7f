#include "capture/linux/tracer.h"

#include "capture/linux/handover.h"
#include "capture/linux/restart.h"
#include "lib/base/clock.h"
#include "lib/base/map.h"
#include "lib/base/text.h"

#include <errno.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define TICK (20 * MILLISECOND)
/* A thread in uninterruptible sleep runs no user code before it stops, so it may be left. */
#define SLEEPER_DEADLINE (100 * MILLISECOND)
#define DEADLINE (5 * SECOND)
/* Signals wait for the stop to end, so it must end whatever the target does. */
#define LAST_DEADLINE (4 * DEADLINE)
/* A main thread refuses in the moment in which another's exec replaces it. */
#define MOST_REFUSALS 3
/* At an exec event, the kernel keeps requests for the old main thread from the new program. */
#define SEIZE_OPTIONS (PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC)

/* These fail with EINTR after any stop, though they have done nothing that a restart would repeat.
 */
static const char *const restartable_waits[] = {
	"accept",
	"accept4",
	"connect",
	"epoll_pwait",
	"epoll_pwait2",
	"epoll_wait",
	"io_getevents",
	"io_uring_enter",
	"ipc",
	"preadv2",
	"pwritev2",
	"read",
	"readv",
	"recv",
	"recvfrom",
	"recvmmsg",
	"recvmmsg_time64",
	"recvmsg",
	"rt_sigtimedwait",
	"rt_sigtimedwait_time64",
	"semop",
	"semtimedop",
	"semtimedop_time64",
	"send",
	"sendfile",
	"sendfile64",
	"sendmmsg",
	"sendmsg",
	"sendto",
	"socketcall",
	"splice",
	"write",
	"writev",
	NULL,
};

bool syscall_is_restarted(const char *name)
{
	return text_is_among(name, restartable_waits);
}

/* Set only while this thread is inside PTRACE_SEIZE. */
static _Thread_local const struct tracer *volatile seizing;
static _Thread_local volatile sig_atomic_t ticks_in_seize;

static void reap_if_ended(pid_t tid)
{
	siginfo_t info = { 0 };

	if (!waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) && info.si_pid &&
	    info.si_code != CLD_TRAPPED)
		waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | __WALL);
	else if (seizing && info.si_status >> 8 == PTRACE_EVENT_EXIT) /* only if we watch it */
		ptrace(PTRACE_CONT, tid, NULL, NULL);
}

/* An exec in the target waits, and blocks PTRACE_SEIZE, until we reap the threads that it ended. */
static void reap_the_ended(const struct tracer *tracer)
{
	array_each(tracee, &tracer->tracees)
		reap_if_ended(tracee->tid);
	array_each(tid, &tracer->dying)
		reap_if_ended(*tid);
}

static void on_tick(int number)
{
	int cause = errno;

	(void)number;
	/* Most calls that one tick meets are not blocked, and reaping visits every thread. */
	if (seizing && ticks_in_seize++)
		reap_the_ended(seizing);
	errno = cause;
}

struct error *ticker_start(timer_t *ticker)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM };
	struct itimerspec period = { { 0, TICK }, { 0, TICK } };
	sigset_t alarm;

	event._sigev_un._tid = gettid();
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_tick }, NULL);
	pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
	if (timer_create(CLOCK_MONOTONIC, &event, ticker) ||
	    timer_settime(*ticker, 0, &period, NULL))
		return error_system("cannot start a timer");
	return NULL;
}

void ticker_stop(timer_t ticker)
{
	timer_delete(ticker);
}

enum wait_result tracee_wait(pid_t tid, int *status)
{
	siginfo_t info = { 0 };

	if (waitid(P_PID, (id_t)tid, &info, WEXITED | WSTOPPED | WNOWAIT | __WALL))
		return errno == EINTR ? WAIT_TICK : WAIT_ENDED;
	*status = info.si_status;
	if (info.si_code == CLD_TRAPPED)
		return WAIT_STOPPED;
	waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | __WALL);
	return WAIT_ENDED;
}

void tracee_hide_interruption(struct tracee *tracee)
{
	struct cpu_syscall call = cpu_syscall(&tracee->found);
	const char *name = cpu_syscall_name(call.number, tracee->found.compatibility_mode);

	tracee->restarts =
		call.result == -EINTR && !tracee->group_stopped && syscall_is_restarted(name);
	if (tracee->restarts)
		restart_wait(tracee);
}

void tracee_accept_exec(pid_t tid)
{
	waitid(P_PID, (id_t)tid, &(siginfo_t){ 0 }, WSTOPPED | WNOHANG | __WALL);
}

static void note_stop(struct tracee *tracee, int status)
{
	/* Such a stop cannot be left as it is, so the thread is listed again. */
	if (status >> 8 == PTRACE_EVENT_EXEC && !cpu_read(tracee->tid, &tracee->found)) {
		tracee_accept_exec(tracee->tid);
		ptrace(PTRACE_CONT, tracee->tid, NULL, NULL);
		tracee->stage = TRACEE_GONE;
		return;
	}
	if (status >> 8 == PTRACE_EVENT_STOP)
		tracee->group_stopped = (status & 0xff) != SIGTRAP;
	else
		tracee->held_signal = stop_signal(status);
	if (!cpu_read(tracee->tid, &tracee->found)) {
		tracee->stage = TRACEE_GONE;
		return;
	}
	tracee->stage = TRACEE_STOPPED;
	tracee->resumed = tracee->found;
	tracee_hide_interruption(tracee);
}

static void await_stop(const struct tracer *tracer, struct tracee *tracee, uint64_t since)
{
	while (tracee->stage == TRACEE_SEIZED) {
		struct task_stat now;
		int status;
		enum wait_result result = tracee_wait(tracee->tid, &status);
		uint64_t waited = clock_now() - since;

		if (result == WAIT_STOPPED)
			note_stop(tracee, status);
		else if (result == WAIT_ENDED ||
			 !proc_task_stat(tracer->target->process, tracee->tid, &now) ||
			 task_has_ended(&now))
			tracee->stage = TRACEE_GONE;
		else if (waited > (now.state == 'D'   ? SLEEPER_DEADLINE
				   : now.state == 't' ? LAST_DEADLINE
						      : DEADLINE))
			tracee->stage = TRACEE_STUCK;
		else if (now.state == 'D')
			reap_the_ended(tracer);
	}
}

/* A tick for each of many stuck threads would add up, so look before waiting. */
static void give_up_if_still_asleep(const struct tracer *tracer, struct tracee *tracee,
				    uint64_t since)
{
	struct task_stat now;

	if (clock_now() - since > SLEEPER_DEADLINE &&
	    proc_task_stat(tracer->target->process, tracee->tid, &now) && now.state == 'D')
		tracee->stage = TRACEE_STUCK;
}

static bool is_due(const struct tracee *tracee, bool only_uninterruptible)
{
	return tracee->stage == TRACEE_SEIZED &&
	       (!only_uninterruptible || tracee->before.state == 'D');
}

static void interrupt(struct tracee *tracee)
{
	if (tracee->interrupted)
		return;
	tracee->interrupted = true;
	restart_prepare(tracee);
	ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
}

static bool may_fail_by_waking(const struct tracee *tracee)
{
	static const char *const restarted_by_kernel[] = {
		"futex",  "nanosleep", "pipe",	"poll_schedule", "sys_poll",
		"select", "do_wait",   "pause", "sigsuspend",
	};

	for (size_t i = 0; tracee->wchan && i < COUNT_OF(restarted_by_kernel); i++)
		if (strstr(tracee->wchan, restarted_by_kernel[i]))
			return false;
	return tracee->wchan && tracee->before.state == 'S';
}

/*
 * Once a thread is stopped, a signal for it that the process ignores wakes another, which then
 * fails with EINTR if a third has taken the signal. So those go first, with the main thread last.
 */
static void interrupt_waits(struct tracer *tracer)
{
	for (size_t i = tracer->tracees.count; i--;) {
		struct tracee *tracee = &tracer->tracees.items[i];

		if (tracee->stage == TRACEE_SEIZED && may_fail_by_waking(tracee)) {
			tracer->stopped_at = tracer->stopped_at ?: clock_now();
			interrupt(tracee);
		}
	}
}

static void stop_seized(struct tracer *tracer, bool only_uninterruptible)
{
	uint64_t since = clock_now();

	tracer->stopped_at = tracer->stopped_at ?: since;
	/* Running threads go first, which frees their CPUs for the rest of the stop. */
	for (int running = 1; running >= 0; running--)
		array_each(tracee, &tracer->tracees)
			if (is_due(tracee, only_uninterruptible) &&
			    (tracee->before.state == 'R') == running)
				interrupt(tracee);
	array_each(tracee, &tracer->tracees) {
		if (is_due(tracee, only_uninterruptible)) {
			give_up_if_still_asleep(tracer, tracee, since);
			await_stop(tracer, tracee, since);
		}
	}
	/* The wait for threads that proved stuck has held nothing up. */
	if (only_uninterruptible && tracer->stopped_at == since && !tracer_first_stopped(tracer))
		tracer->stopped_at = 0;
}

static void add_tracee(struct tracer *tracer, pid_t tid)
{
	struct tracee tracee = { .tid = tid };
	int process = tracer->target->process;

	if (!proc_task_stat(process, tid, &tracee.before))
		return;
	if (task_has_ended(&tracee.before)) {
		if (tid != tracer->target->pid)
			reap_if_ended(tid); /* ours, if we watch the process */
		return;
	}
	if (tracee.before.state != 'R') {
		AUTO_FREE char *wchan = proc_task_file(process, tid, "wchan");

		tracee.wchan = text_equal(wchan, "0") ? NULL : arena_text(tracer->arena, wchan);
	}
	array_push(&tracer->tracees, tracee);
}

/* Returns whether there were any. */
static bool list_new_threads(struct tracer *tracer)
{
	AUTO_ARRAY id_list tids = { 0 };
	struct map seen = { 0 };
	size_t kept = 0;

	array_each(tracee, &tracer->tracees) {
		if (tracee->stage != TRACEE_GONE) {
			map_put(&seen, (uint64_t)tracee->tid, tracer);
			tracer->tracees.items[kept++] = *tracee;
		} else {
			array_add(&tracer->dying, tracee->tid);
		}
	}
	tracer->tracees.count = kept;
	proc_list(tracer->target->process, "task", &tids);
	array_each(tid, &tids)
		if (!map_get(&seen, (uint64_t)*tid))
			add_tracee(tracer, *tid);
	map_free(&seen, NULL);
	return tracer->tracees.count > kept;
}

/* A thread may have ended since it was listed, and its id have gone to another process. */
static bool is_in_target(const struct tracer *tracer, pid_t tid)
{
	char name[32];

	snprintf(name, sizeof(name), "task/%d", tid);
	return !faccessat(tracer->target->process, name, F_OK, 0);
}

static struct error *seize(struct tracer *tracer, struct tracee *tracee)
{
	struct task_stat now;

	/* This works only on a thread that we watch already, and waits for no exec. */
	if (!ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL)) {
		tracee->stage = is_in_target(tracer, tracee->tid) ? TRACEE_SEIZED : TRACEE_GONE;
		return NULL;
	}
	ticks_in_seize = 0;
	seizing = tracer;

	int cause = ptrace(PTRACE_SEIZE, tracee->tid, NULL, SEIZE_OPTIONS) ? errno : 0;

	seizing = NULL;
	tracee->stage = cause || !is_in_target(tracer, tracee->tid) ? TRACEE_GONE : TRACEE_SEIZED;
	if (!cause || cause == ESRCH ||
	    !proc_task_stat(tracer->target->process, tracee->tid, &now) || task_has_ended(&now))
		return NULL;

	AUTO_FREE char *status = proc_task_file(tracer->target->process, tracee->tid, "status");

	pid_t holder = (pid_t)proc_number(status, "TracerPid");

	/* A thread of ours that ran exec has taken over the main thread's id. */
	if (holder == gettid())
		tracee->stage = TRACEE_SEIZED;
	else if (now.state == 'D' && is_watcher(holder)) /* which cannot let go of it */
		tracee->stage = TRACEE_STUCK;
	else if (holder || tracee->tid != tracer->target->pid || ++tracer->refusals > MOST_REFUSALS)
		return target_refusal(tracer->target, tracee->tid, cause);
	return NULL;
}

/* The kernel's count settles it: a listing can skip a thread when another one ends. */
static bool holds_every_thread(const struct tracer *tracer)
{
	const struct target *target = tracer->target;
	AUTO_FREE char *status = proc_task_file(target->process, target->pid, "status");
	uint64_t held = text_starts_with(proc_field(status, "State"), "Z");

	array_each(tracee, &tracer->tracees)
		held += tracee->stage != TRACEE_GONE;
	/* There is no count of a main thread that an exec has just replaced, nor after the end. */
	return proc_number(status, "Threads") ? held >= proc_number(status, "Threads")
					      : kill(target->pid, 0) && errno == ESRCH;
}

static bool is_as_found(const struct tracee *tracee)
{
	struct cpu_state now;

	return cpu_read(tracee->tid, &now) && cpu_sp(&now) == cpu_sp(&tracee->found);
}

/* An exec by a thread that had not stopped yet ends those that had. Returns whether there were any.
 */
static bool drop_the_replaced(struct tracer *tracer)
{
	const struct tracee *first = tracer_first_stopped(tracer);

	if (!first || is_as_found(first))
		return false;
	array_each(tracee, &tracer->tracees)
		if (tracee->stage == TRACEE_STOPPED && !is_as_found(tracee))
			tracee->stage = TRACEE_GONE;
	return true;
}

static struct error *stop_all(struct tracer *tracer)
{
	uint64_t since = clock_now();

	do {
		struct error *error = NULL;

		if (clock_now() - since > LAST_DEADLINE)
			return error_new("the threads of process %d keep changing, and could not "
					 "all be stopped",
					 tracer->target->pid);
		if (!list_new_threads(tracer) && clock_now() - since > DEADLINE)
			break; /* only threads that have ended, and that someone else must reap */
		array_each(tracee, &tracer->tracees)
			if (!error && tracee->stage == TRACEE_LISTED)
				error = seize(tracer, tracee);
		/* Even after a refusal: only a stopped thread can be detached, or spared an EINTR.
		 */
		interrupt_waits(tracer);
		stop_seized(tracer, true);
		stop_seized(tracer, false);
		TRY(error);
	} while (!holds_every_thread(tracer) || drop_the_replaced(tracer));
	array_each(tracee, &tracer->tracees)
		if (tracee->stage != TRACEE_GONE)
			return NULL;
	return target_refusal(tracer->target, tracer->target->pid, ESRCH);
}

struct error *tracer_stop(struct tracer *tracer, const struct target *target, struct arena *arena)
{
	*tracer = (struct tracer){ .target = target, .arena = arena };
	TRY(ticker_start(&tracer->ticker));

	struct error *error = stop_all(tracer);

	ticker_stop(tracer->ticker);
	return error;
}

static void detach(struct tracee *tracee)
{
	restart_finish(tracee);
	ptrace(PTRACE_DETACH, tracee->tid, NULL, (long)tracee->held_signal);
}

static void look_for_late_stop(struct tracee *tracee)
{
	siginfo_t info = { 0 };

	if (!waitid(P_PID, (id_t)tracee->tid, &info, WSTOPPED | WNOHANG | WNOWAIT | __WALL) &&
	    info.si_code == CLD_TRAPPED)
		note_stop(tracee, info.si_status);
}

/*
 * Running threads follow the sleepers, or they would take the CPU that releases those.
 * Waits that we restart go last: while one thread is traced, a signal that the process
 * ignores wakes another.
 */
enum turn { TURN_ASLEEP, TURN_RUNNING, TURN_RESTARTED, TURNS };

static enum turn turn_of(const struct tracee *tracee)
{
	return tracee->restarts		     ? TURN_RESTARTED
	       : tracee->before.state == 'R' ? TURN_RUNNING
					     : TURN_ASLEEP;
}

void tracer_release(struct tracer *tracer)
{
	array_each(tracee, &tracer->tracees)
		if (tracee->stage == TRACEE_STUCK)
			look_for_late_stop(tracee);
	for (enum turn turn = 0; turn < TURNS; turn++)
		array_each(tracee, &tracer->tracees)
			if (tracee->stage == TRACEE_STOPPED && turn_of(tracee) == turn)
				detach(tracee);
	tracer_leave_stopped(tracer);
}

void tracer_leave_stopped(struct tracer *tracer)
{
	if (!tracer->tracees.items)
		return;
	tracer->pause = clock_now() - tracer->stopped_at;
	array_free(&tracer->tracees);
	array_free(&tracer->dying);
}

const struct tracee *tracer_first_stopped(const struct tracer *tracer)
{
	array_each(tracee, &tracer->tracees)
		if (tracee->stage == TRACEE_STOPPED)
			return tracee;
	return NULL;
}
