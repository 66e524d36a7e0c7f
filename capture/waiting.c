#include "capture/waiting.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"

#include <poll.h>
#include <signal.h>

/* Another thread may take the signal, so a wait looks up this often. */
#define SLICE_MILLISECONDS 20

static const int deferred[] = { SIGINT, SIGTERM, SIGHUP, SIGTSTP };
static struct sigaction before[COUNT_OF(deferred)];
static _Atomic int noted;
static _Atomic bool suspension_noted;

static void note(int number)
{
	if (number == SIGTSTP)
		suspension_noted = true;
	else
		noted = number;
}

void interruptions_defer(void)
{
	struct sigaction action = { .sa_handler = note, .sa_flags = SA_RESTART };

	for (size_t i = 0; i < COUNT_OF(deferred); i++)
		if (!sigaction(deferred[i], NULL, &before[i]) && before[i].sa_handler != SIG_IGN)
			sigaction(deferred[i], &action, NULL);
}

void interruptions_allow(void)
{
	for (size_t i = 0; i < COUNT_OF(deferred); i++)
		sigaction(deferred[i], &before[i], NULL);
	if (suspension_noted)
		raise(SIGTSTP);
	suspension_noted = false;
}

bool was_interrupted(void)
{
	return noted;
}

void interruption_take_effect(void)
{
	int number = noted;

	noted = 0;
	if (number)
		raise(number);
}

bool may_wait(uint64_t deadline)
{
	return !noted && clock_now() < deadline;
}

static bool becomes_ready(int fd, short events)
{
	return poll(&(struct pollfd){ fd, events }, 1, SLICE_MILLISECONDS) > 0;
}

bool wait_until_ready(int fd, short events, uint64_t deadline)
{
	while (may_wait(deadline))
		if (becomes_ready(fd, events))
			return true;
	return false;
}

bool wait_through_interruption(int fd, short events, uint64_t deadline)
{
	while (clock_now() < deadline)
		if (becomes_ready(fd, events))
			return true;
	return false;
}
