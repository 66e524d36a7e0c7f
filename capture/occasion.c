#include "capture/occasion.h"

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
	if (occasion->was_handled)
		snapshot_add_problem(snapshot, "process",
				     "allow for what the handler and other threads have changed",
				     "the program handles faults, so this snapshot was taken only "
				     "once its handler had failed");
}
