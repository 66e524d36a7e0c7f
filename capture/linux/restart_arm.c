/* The kernel has decided against a restart before the stop, so we set the thread back ourselves. */
#include "capture/linux/restart.h"

#include "capture/linux/threads.h"
#include "lib/base/file.h"

#include <sys/ptrace.h>

#define BIT(signal) (UINT64_C(1) << ((signal)-1))
/* Faults, and the C library's two for cancellation and setuid. */
#define NOT_SENT_TO_WAITERS                                                                        \
	(BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE) | BIT(SIGABRT) | BIT(SIGTRAP) |    \
	 BIT(SIGSYS) | BIT(32) | BIT(33))

static char *thread_file(pid_t tid, const char *name)
{
	AUTO_CLOSE directory = proc_open(tid);

	return file_read(directory, name, NULL);
}

static uint64_t signals(const char *status, const char *name)
{
	return strtoull(proc_field(status, name) ?: "", NULL, 16);
}

/* From here on, no handler starts unless we see it. */
void restart_prepare(struct tracee *tracee)
{
	AUTO_FREE char *text = thread_file(tracee->tid, "syscall");
	struct cpu_syscall call;
	uint64_t sp, pc;

	if (syscall_parse(text, &call, &sp, &pc) && call.number >= 0)
		tracee->waiting_sp = sp;
}

/* After a handler's return the registers look the same, but the first argument is lost. */
bool restart_is_safe(const struct tracee *tracee)
{
	if (tracee->found.call != CALL_RETURNED || !tracee->found.first_argument.known)
		return false;
	if (tracee->waiting_sp == cpu_sp(&tracee->found))
		return true;

	AUTO_FREE char *status = thread_file(tracee->tid, "status");

	return status && !(signals(status, "SigCgt") & ~NOT_SENT_TO_WAITERS);
}

static bool has_signal_to_handle(const struct tracee *tracee)
{
	AUTO_FREE char *status = thread_file(tracee->tid, "status");
	uint64_t held = tracee->held_signal ? BIT(tracee->held_signal) : 0;

	return (held | signals(status, "SigPnd") | signals(status, "ShdPnd")) &
	       signals(status, "SigCgt") & ~signals(status, "SigBlk");
}

void restart_wait(struct tracee *tracee)
{
	uint64_t blocked;

	if (!restart_is_safe(tracee) || has_signal_to_handle(tracee))
		return;
	/*
	 * This ends epoll_pwait's own mask, so that the signals that it waits for stay pending
	 * until it starts again. A held signal would then come round for ever.
	 */
	if (!tracee->held_signal &&
	    !ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof(blocked), &blocked))
		ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(blocked), &blocked);
	cpu_rewind_call(&tracee->resumed);
	cpu_write(tracee->tid, &tracee->resumed);
}

/* A signal that came during the stop would have interrupted the wait. */
void restart_finish(struct tracee *tracee)
{
	if (tracee->resumed.call != tracee->found.call && has_signal_to_handle(tracee)) {
		tracee->resumed = tracee->found;
		cpu_write(tracee->tid, &tracee->resumed);
	}
}
