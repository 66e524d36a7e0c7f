#include "analyze/openmp.h"

#include "analyze/layers.h"
#include "capture/openmp/ompd.h"

struct openmp *input_runtimes(struct input *input)
{
	if (!input->openmp)
		input->openmp = openmp_find(input->programs.items[0]);
	return input->openmp;
}

/* libomp's workers copy the leader's ICVs on their way to the body. Until then theirs are old. */
static void drop_old_icvs(struct world *world, struct input *input, const struct omp_thread *thread)
{
	const struct omp_task *leading = thread->region ? thread->region->implicit_tasks[0] : NULL;

	if (thread->runtime->reader == &libomp_reader && !thread->runtime->by_ompd &&
	    thread->thread_number && !thread->wait && thread->task && !thread->task->is_explicit &&
	    (!leading || leading->icvs != thread->task->icvs) &&
	    !actor_excursion(input_actor(world, input, thread->thread)).site)
		thread->task->icvs = NULL;
}

struct openmp *input_openmp(struct world *world, struct input *input)
{
	struct openmp *openmp = input_runtimes(input);
	const struct device *host = snapshot_host(input->snapshot);

	if (input->openmp_read)
		return openmp;
	input->openmp_read = true;
	openmp_read(openmp, host, OMP_TASK_LIMIT);
	array_each(runtime, &openmp->runtimes)
		if (world->ompd && (*runtime)->status == OMP_UNKNOWN_LAYOUT)
			ompd_read(world->ompd, *runtime, host);
	openmp_place_tasks(openmp);
	array_each(thread, &openmp->threads)
		drop_old_icvs(world, input, *thread);
	return openmp;
}
