/* The kernel keeps the call, and decides on its restart after the stop. */
#include "capture/linux/restart.h"

void restart_prepare(struct tracee *tracee)
{
	(void)tracee;
}

bool restart_is_safe(const struct tracee *tracee)
{
	return cpu_syscall(&tracee->found).number >= 0;
}

void restart_wait(struct tracee *tracee)
{
	cpu_set_syscall_result(&tracee->resumed, RESTART_NOHAND);
	cpu_write(tracee->tid, &tracee->resumed);
}

void restart_finish(struct tracee *tracee)
{
	(void)tracee;
}
