/* Takes a signal, and in its handler a fault, with another thread asleep. For any architecture. */
#include "common.h"

#include <signal.h>

struct state {
	short step;
	unsigned flag : 1;
	int offset : 7;
	double residual;
	long long total;
	const char *phase;
};

struct state state = { -2, 1, -33, 0.125, 1LL << 40, "solve" };
long double precise = 2.5L;
__thread int own = 17;
int *volatile nowhere = (int *)64;
static volatile float last_scale;
static volatile int asleep, count = 3;

static NOINLINE void fault(int level, float scale)
{

	*nowhere = level;
	last_scale = scale;
	say("survived"); /* on s390x a leaf keeps its frame in registers that qemu does not dump */
}

static NOINLINE void on_signal(int number)
{
	fault(number, (float)count / 2);
	KEEP(number);
}

static NOINLINE void interrupted(int argument, bool really)
{
	volatile int kept = argument;

	if (really)
		raise(SIGUSR1);
	else
		on_signal(SIGUSR1);
	KEEP(kept);
}

static void *sleeper(void *unused)
{
	for (asleep = 1; count; pause())
		continue;
	return unused;
}

/* With an argument it has one thread, and calls the handler directly. */
int main(int argc, char **argv)
{
	if (argc == 1 && argv[0])
		for (start_thread(sleeper, NULL); !asleep;)
			usleep(1000);
	usleep(50000);
	own += count;
	printf("%d\n", getpid());
	fflush(stdout);
	signal(SIGUSR1, on_signal);
	interrupted(count * 14, argc == 1);
	return count;
}
