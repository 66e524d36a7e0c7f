/* Loaded into an OpenMP target, to have libgomp believe that it has a CPU for each thread. */
#include <pthread.h>
#include <string.h>

int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t *cpus)
{
	(void)thread;
	memset(cpus, 0, size);
	memset(cpus, 0xff, 8);
	return 0;
}
