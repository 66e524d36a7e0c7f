#include "lib/base/workers.h"

#include "lib/base/alloc.h"

#include <pthread.h>
#include <sched.h>
#include <sys/sysinfo.h>

static size_t sharers = 1;

struct crew {
	void (*work)(void *context);
	void *context;
};

static void *run_worker(void *argument)
{
	const struct crew *crew = argument;

	crew->work(crew->context);
	return NULL;
}

REPLACEABLE size_t workers_available(void)
{
	cpu_set_t cpus;
	size_t count = sched_getaffinity(0, sizeof(cpus), &cpus) ? (size_t)get_nprocs()
								 : (size_t)CPU_COUNT(&cpus);

	return MAX(count / sharers, 1);
}

void workers_share_among(size_t processes)
{
	sharers = processes;
}

void workers_run(size_t most, void (*work)(void *context), void *context)
{
	struct crew crew = { work, context };
	size_t started = 0;

	most = MIN(most, workers_available());

	AUTO_FREE pthread_t *threads = must_alloc(most, sizeof(*threads));

	while (started + 1 < most && !pthread_create(&threads[started], NULL, run_worker, &crew))
		started++;
	work(context);
	while (started)
		pthread_join(threads[--started], NULL);
}

struct queue {
	void (*work)(void *context, size_t index);
	void *context;
	size_t count;
	_Atomic size_t next;
};

static void drain(void *argument)
{
	struct queue *queue = argument;

	for (size_t index; (index = queue->next++) < queue->count;)
		queue->work(queue->context, index);
}

void workers_for_each(size_t count, size_t most, void (*work)(void *context, size_t index),
		      void *context)
{
	struct queue queue = { .work = work, .context = context, .count = count };

	workers_run(MIN(count, most), drain, &queue);
}
