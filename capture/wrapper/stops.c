#include "capture/wrapper/stops.h"

#include "capture/linux/restart.h"
#include "capture/wrapper/bystanders.h"
#include "capture/wrapper/failures.h"
#include "capture/wrapper/programs.h"
#include "capture/wrapper/scenes.h"
#include "capture/wrapper/timeout.h"
#include "lib/base/clock.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#define PEEK (WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL)
#define STOPS_IN_A_ROW 64
#define MANY_THREADS 1024
#define EARLY_CLONES 8

void stops_forget(struct watcher *watcher, struct member *member)
{
	if (member == watcher->command)
		watcher->command = NULL;
	if (member->has_program)
		cuda_remove_pipe(&watcher->cuda, member->pid);
	scene_drop(&member->provisional);
	family_remove(&watcher->family, member);
}

static void note_end(struct watcher *watcher, pid_t tid)
{
	struct member *member = family_find(&watcher->family, tid);

	if (member == watcher->command && member) /* what a killed script leaves may be crashing */
		failures_seek(watcher);
	waitid(P_PID, (id_t)tid, &(siginfo_t){ 0 }, WEXITED | WNOHANG | __WALL);
	family_forget_thread(&watcher->family, tid);
	if (member)
		stops_forget(watcher, member);
	if (tid == watcher->round_taker)
		watcher->round_taker = 0;
}

static void note_exec(struct watcher *watcher, struct member *member)
{
	scene_drop(&member->provisional);
	map_free(&member->fault_sites, NULL);
	member->fault_sites = (struct map){ 0 };
	member->last_faulted = 0;
	member->clones = 0;
	member->trap.address = 0;
	member->dismissed_until = 0;
	member->has_program = true;
	family_forget_threads(&watcher->family, member);
	family_thread(&watcher->family, member->pid);
	program_admit(member, member == watcher->command);
}

static void note_exit(struct watcher *watcher, struct member *member, pid_t tid)
{
	unsigned long status = 0;

	ptrace(PTRACE_GETEVENTMSG, tid, NULL, &status);
	failures_note_exit(watcher, member, tid, (int)status);
	if ((status == SIGKILL || status == SIGTERM) &&
	    (member == watcher->command || member_uses_mpi(member)))
		bystanders_ask(watcher);
}

/* A traced thread is woken even by a signal that it ignores, which must not end or prolong a wait.
 */
static void hide_interruption(struct member_thread *thread, int signal, struct tracee *tracee)
{
	struct cpu_syscall call = cpu_syscall(&tracee->found);
	long result;

	tracee->resumed = tracee->found;
	tracee->held_signal = signal;
	if (call.number < 0 || (call.result != -EINTR && !is_restart_result(call.result)))
		return;

	/* Spares the look at the handlers where the kernel sees to the restart by itself. */
	bool is_settled = call.result != -EINTR && restart_is_safe(tracee);
	bool may_be_caught =
		signal && (is_settled || member_disposition(thread->member, thread->tid, signal) ==
						 SIGNAL_CAUGHT);

	/* On ARM, a stop just before the call starts again must not pass for a new call. */
	thread->wait.switches += call.result != -EINTR && !is_settled;
	if (may_be_caught)
		thread->handled_sp = cpu_sp(&tracee->found);
	if (thread->handled_sp != cpu_sp(&tracee->found))
		tracee->waiting_sp = cpu_sp(&tracee->found);
	if (signal && !may_be_caught && restart_is_safe(tracee) &&
	    timed_wait_has_expired(&thread->wait, thread->tid, &call, &result)) {
		cpu_set_syscall_result(&tracee->resumed, result);
		cpu_write(thread->tid, &tracee->resumed);
	} else {
		tracee_hide_interruption(tracee);
	}
}

/* Returns false if the signal is of our own making, and the thread must not get it. */
static bool note_signal(struct watcher *watcher, struct member_thread *thread, int signal)
{
	struct member *member = thread->member;
	struct tracee tracee = { thread->tid };

	if (!cpu_read(tracee.tid, &tracee.found))
		return true;
	if (signal == SIGTRAP && trap_has_sprung(&member->trap, tracee.tid, &tracee.found)) {
		failures_note_mpi_abort(watcher, member, tracee.tid, &tracee.found);
		return false;
	}
	hide_interruption(thread, signal, &tracee);
	if (signal && watcher->stage == RUNNING)
		failures_note_signal(watcher, thread, signal, &tracee.found);
	if (member->is_init && member->crashed)
		member->stage = MEMBER_FREE;
	return true;
}

/* A library that is loaded late, as by Python, is there once MPI starts its threads. */
static void note_clone(struct member *member)
{
	if (++member->clones <= EARLY_CLONES || powerof2(member->clones))
		program_trap_abort(member);
}

static void note_stop(struct watcher *watcher, pid_t tid, int status)
{
	int event = status >> 8, signal = stop_signal(status);

	if (event == PTRACE_EVENT_EXEC)
		tracee_accept_exec(tid);

	struct member_thread *thread = family_thread(&watcher->family, tid);

	if (!thread) {
		ptrace(PTRACE_DETACH, tid, NULL, (long)signal);
		return;
	}

	struct member *member = thread->member;

	if (member->stage == MEMBER_LENT || member->stage == MEMBER_FREE) {
		family_forget_thread(&watcher->family, tid);
	} else if (member == watcher->command && watcher->stage >= TERMINATING) {
		timeout_steer(watcher, tid, status);
		return;
	} else if (status == SYSCALL_STOP) {
		program_note_syscall(&watcher->family, member, tid);
	} else if (!event || event == PTRACE_EVENT_STOP) {
		signal = note_signal(watcher, thread, signal) ? signal : 0;
	} else if (event == PTRACE_EVENT_CLONE) {
		note_clone(member);
	} else if (event == PTRACE_EVENT_EXEC) {
		note_exec(watcher, member);
	} else if (event == PTRACE_EVENT_EXIT && watcher->stage == RUNNING) {
		note_exit(watcher, member, tid);
	}
	bystanders_await(watcher);
	member_resume(member, tid, status, signal);
}

/* Returns whether there was anything. `tid` may be 0, for any thread. */
static bool serve(struct watcher *watcher, pid_t tid)
{
	siginfo_t info = { 0 };

	if (waitid(tid ? P_PID : P_ALL, (id_t)tid, &info, PEEK) && errno == ECHILD)
		family_forget_thread(&watcher->family, tid);
	if (!info.si_pid)
		return false;
	if (info.si_code == CLD_TRAPPED)
		note_stop(watcher, info.si_pid, info.si_status);
	else if (info.si_code == CLD_STOPPED) /* a child of our own */
		waitid(P_PID, (id_t)info.si_pid, &info, WSTOPPED | WNOHANG);
	else
		note_end(watcher, info.si_pid);
	return true;
}

static bool serve_all(struct watcher *watcher)
{
	const struct family *family = &watcher->family;

	for (size_t count = 0; count < STOPS_IN_A_ROW + family->threads.count; count++)
		if (!serve(watcher, 0))
			return true;
	/* The kernel always looks in the same order, so a busy thread could starve the rest. */
	for (size_t i = 0; i < family->threads.count; i++)
		serve(watcher, family->threads.items[i].tid);
	return false;
}

/* Signals merge, so each calls for a search of all threads. Among many, one serves for several. */
void stops_serve(struct watcher *watcher, pid_t likeliest)
{
	uint64_t now = clock_now();

	if (likeliest && watcher->family.threads.count > MANY_THREADS) {
		watcher->stops_due = watcher->stops_due ?: now + MILLISECOND;
		serve(watcher, likeliest);
		if (now < watcher->stops_due)
			return;
	}
	watcher->stops_due = serve_all(watcher) ? 0 : now;
}
