/* lockstep MIB: four processes, each with a heap, that count in memory which they share. */
#include "common.h"

#include <signal.h>

#define PROCESSES 4

volatile long *counters;

static void *count(void *counter)
{
	for (;; usleep(20))
		++*(volatile long *)counter;
	return counter;
}

int main(int argc, char **argv)
{
	size_t size = argc > 1 ? strtoul(argv[1], NULL, 10) * MEGABYTE : PAGE;
	int own = PROCESSES - 1;

	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	counters = (volatile long *)map_memory(PAGE, MAP_SHARED);
	while (own && fork())
		own--;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	memset(map_memory(size, MAP_PRIVATE), 1, size);
	if (own)
		count((void *)&counters[own]);
	start_thread(count, (void *)counters);
	for (int i = 0; i < PROCESSES; i++)
		while (!counters[i])
			usleep(1000);
	stay_until_released();
}
