/* A row for each ICV of each runtime, region and task. A row's number says which, so none is
 * stored. */
#include "analyze/tables/openmp.h"

static const char *const process_names[] = {
	"stacksize-var",	 "cancel-var",
	"max-task-priority-var", "debug-var",
	"display-affinity-var",	 "tool-var",
	"num-procs-var",	 "affinity-format-var",
	"tool-libraries-var",	 "tool-verbose-init-var",
};
static const char *const region_names[] = { "levels-var", "active-levels-var", "team-size-var" };
/* OMPD has the first four in the scope of a thread, which they are while the task runs. */
static const char *const task_names[] = {
	"thread-num-var",     "dyn-var",	  "nthreads-var",
	"default-device-var", "thread-limit-var", "max-active-levels-var",
	"bind-var",	      "final-task-var",	  "implicit-task-var",
	"run-sched-var",
};

#define THREAD_SCOPE_COUNT 4

struct icv {
	const char *scope, *name;
	struct cell value;
	const struct omp_runtime *runtime;
	const struct omp_region *region;
	const struct omp_task *task;
};

static const struct omp_runtime *nth_read_runtime(const struct openmp *openmp, size_t wanted,
						  size_t *count)
{
	const struct omp_runtime *found = NULL;

	*count = 0;
	array_each(runtime, &openmp->runtimes)
		if ((*runtime)->status == OMP_READ && (*count)++ == wanted)
			found = *runtime;
	return found;
}

static struct icv process_icv(const struct omp_runtime *runtime, size_t which)
{
	const struct process_icvs *icvs = &runtime->icvs;
	const struct maybe numbers[] = { icvs->stack_size,	  icvs->cancel,
					 icvs->max_task_priority, icvs->debug,
					 icvs->display_affinity,  icvs->tool,
					 icvs->processors };
	const char *const texts[] = { icvs->affinity_format, icvs->tool_libraries,
				      icvs->tool_verbose_init };

	return (struct icv){ "address-space", process_names[which],
			     which < COUNT_OF(numbers)
				     ? cell_maybe(numbers[which])
				     : cell_text(texts[which - COUNT_OF(numbers)]),
			     runtime };
}

static struct icv region_icv(const struct omp_region *region, size_t which)
{
	const uint32_t numbers[] = { region->level, region->active_level, region->team_size };

	return (struct icv){ "region", region_names[which], cell_integer(numbers[which]),
			     region->runtime, region };
}

static struct icv task_icv(const struct omp_task *task, size_t which)
{
	static const struct task_icvs unknown;
	const struct task_icvs *icvs = task->icvs ?: &unknown;
	bool running = task->state == TASK_RUNNING;
	const struct maybe numbers[] = {
		{ running ? task->thread->thread_number : task->thread_number,
		  running || !task->is_explicit },
		icvs->dynamic,
		icvs->threads,
		icvs->default_device,
		icvs->thread_limit,
		icvs->max_active_levels,
		icvs->bind,
		task->final,
		known(!task->is_explicit),
	};

	return (struct icv){ running && which < THREAD_SCOPE_COUNT ? "thread" : "task",
			     task_names[which],
			     which < COUNT_OF(numbers) ? cell_maybe(numbers[which])
						       : cell_text(icvs->schedule),
			     task->runtime,
			     task->region,
			     task };
}

static struct icv icv_at(const struct openmp *openmp, size_t index)
{
	size_t runtimes;
	const struct omp_runtime *runtime =
		nth_read_runtime(openmp, index / COUNT_OF(process_names), &runtimes);

	if (runtime)
		return process_icv(runtime, index % COUNT_OF(process_names));
	index -= runtimes * COUNT_OF(process_names);
	if (index < openmp->regions.count * COUNT_OF(region_names))
		return region_icv(openmp->regions.items[index / COUNT_OF(region_names)],
				  index % COUNT_OF(region_names));
	index -= openmp->regions.count * COUNT_OF(region_names);
	return task_icv(openmp->tasks.items[index / COUNT_OF(task_names)],
			index % COUNT_OF(task_names));
}

static struct rows list_icvs(const struct part *part)
{
	const struct openmp *openmp = input_openmp(part->world, part->input);
	size_t runtimes;

	nth_read_runtime(openmp, 0, &runtimes);
	return (struct rows){ openmp, runtimes * COUNT_OF(process_names) +
					      openmp->regions.count * COUNT_OF(region_names) +
					      openmp->tasks.count * COUNT_OF(task_names) };
}

static struct cell icv_cell(struct row *row, int column)
{
	struct icv icv = icv_at(row->item, row->index);

	switch (column) {
	case icvs_scope:
		return cell_text(icv.scope);
	case icvs_thread:
		return thread_id(row->part, icv.task && icv.task->state == TASK_RUNNING
						    ? icv.task->thread
						    : NULL);
	case icvs_region:
		return region_id(row->part, icv.region);
	case icvs_task:
		return task_id(row->part, icv.task);
	case icvs_name:
		return cell_text(icv.name);
	case icvs_value:
		return icv.value;
	default:
		return runtime_id(row->part, icv.runtime);
	}
}

const struct table icvs_table = { &icvs_schema, PER_INPUT, 20000, list_icvs, icv_cell };
