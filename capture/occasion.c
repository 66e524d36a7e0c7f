#include "capture/occasion.h"

#include <elf.h>
#include <string.h>

/* As in the kernel's cores; a debugger starts there. */
static bool put_first(struct device *host, pid_t tid)
{
	array_each(thread, &host->threads) {
		struct thread moved = *thread;

		if (moved.tid != (uint64_t)tid)
			continue;
		memmove(host->threads.items + 1, host->threads.items,
			(size_t)(thread - host->threads.items) * sizeof(moved));
		*host->threads.items = moved;
		return true;
	}
	return false;
}

/* Its stack from there up is as it was. Its other registers are not. */
static void wind_back(struct snapshot *snapshot, struct thread *thread, struct bytes registers)
{
	registers.data = arena_copy(&snapshot->arena, registers.data, registers.size);
	thread->registers.count = 0;
	array_add(&thread->registers, NT_PRSTATUS, registers);
	thread->syscall = (struct maybe){ 0 };
	thread->syscall_name = NULL;
	memset(thread->syscall_arguments, 0, sizeof(thread->syscall_arguments));
}

void occasion_record(const struct occasion *occasion, struct snapshot *snapshot)
{
	snapshot->reason = occasion ? occasion->reason : "requested";
	if (!occasion)
		return;

	const siginfo_t *signal = &occasion->signal;
	bool has_thread = put_first(snapshot_host(snapshot), occasion->thread);

	snapshot->exit_code = occasion->exit_code;
	if (!signal->si_signo)
		return;
	snapshot->signal = known((uint64_t)signal->si_signo);
	snapshot_set_signal_origin(snapshot, signal->si_signo, signal->si_code,
				   (uintptr_t)signal->si_addr, (uint64_t)signal->si_pid);
	if (has_thread)
		snapshot_blame_first_thread(snapshot);
	if (has_thread && occasion->registers.size)
		wind_back(snapshot, snapshot_host(snapshot)->threads.items, occasion->registers);
	if (occasion->was_handled)
		snapshot_add_problem(snapshot, "process",
				     "allow for what the handler and other threads have changed",
				     "the fault might have been harmless, so memory was saved only "
				     "once its handler had failed");
}
