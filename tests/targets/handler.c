/* Spins in a signal handler. Only the return stub between its frames comes from the C library. */
#include "common.h"

#include <signal.h>

__thread int own = 20;
static int *volatile nowhere = (int *)64;

static void on_fault(int number)
{
	say_ready();
	for (;;)
		KEEP(number);
}

static NOINLINE void interrupted(void)
{
	*nowhere = own;
}

int main(void)
{
	signal(SIGSEGV, on_fault);
	interrupted();
	return own;
}
