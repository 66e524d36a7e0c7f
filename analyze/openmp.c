#include "analyze/openmp.h"

#include "capture/openmp/ompd.h"

struct openmp *input_runtimes(struct input *input)
{
	if (!input->openmp)
		input->openmp = openmp_find(input->programs.items[0]);
	return input->openmp;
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
	return openmp;
}
