/* Which thread a suspended task lies on. Neither runtime records that for every task. */
#include "capture/openmp/openmp.h"

#define STACK_SEARCH_LIMIT (16 * MIB)

/* The runtime's frames keep the address of each task that they will go back to. */
static void collect_mentions(const struct omp_thread *thread, struct map *mentioned)
{
	struct program *program = thread->runtime->openmp->program;
	const struct tracker *tracker = &thread->blockage.tracker;
	uint64_t sp = round_down(tracker->registers[RSP], 8);
	const struct mapping *stack = range_find(&program->space->mappings, sp);
	size_t size = to_size(stack ? MIN(stack->range.end - sp, STACK_SEARCH_LIMIT) : 0);
	AUTO_FREE uint64_t *words = must_alloc(size + sizeof(tracker->registers), 1);

	memcpy(words, tracker->registers, sizeof(tracker->registers));
	size = program_read(program, sp, words + GENERAL_REGISTERS, size);
	for (size_t i = 0; i < GENERAL_REGISTERS + size / 8; i++)
		if (map_get(&thread->runtime->tasks, words[i]))
			map_put(mentioned, words[i], mentioned);
}

static bool is_unplaced(const struct omp_task *task)
{
	return task->state == TASK_SUSPENDED && !task->thread;
}

/* A thread runs only descendants on top of a tied task, so its own tasks form one line. */
static void claim_ancestors(struct omp_thread *thread, struct omp_task *task, struct map *claims)
{
	struct map mentioned = { 0 };
	bool searched = false;

	for (; task->parent && task->is_explicit; task = task->parent) {
		struct omp_task *parent = task->parent;

		if (!is_unplaced(parent) || !parent->address || !parent->tied.value)
			continue;
		if (task->undeferred && task->thread == thread) {
			parent->thread = thread;
			continue;
		}
		if (!searched)
			collect_mentions(thread, &mentioned);
		searched = true;
		if (map_get(&mentioned, parent->address)) /* a second claim voids the first */
			map_put(claims, parent->address,
				map_get(claims, parent->address) ? (void *)claims : thread);
	}
	map_free(&mentioned, NULL);
}

void openmp_place_tasks(struct openmp *openmp)
{
	struct map claims = { 0 };
	size_t steps = 0;

	array_each(thread, &openmp->threads)
		for (struct omp_task *task = (*thread)->task;
		     task && task->scheduler && task->scheduler->state == TASK_SUSPENDED &&
		     steps++ < openmp->tasks.count;
		     task = task->scheduler)
			task->scheduler->thread = task->scheduler->thread ?: *thread;
	array_each(region, &openmp->regions) {
		struct omp_task *first = (*region)->implicit_tasks[0];

		if (first && first->thread && first->parent && is_unplaced(first->parent)) {
			first->parent->thread = first->thread;
			claim_ancestors(first->thread, first->parent, &claims);
		}
	}
	array_each(thread, &openmp->threads)
		if ((*thread)->task)
			claim_ancestors(*thread, (*thread)->task, &claims);
	array_each(task, &openmp->tasks) {
		void *claim = map_get(&claims, (*task)->address);

		if (is_unplaced(*task) && claim != &claims)
			(*task)->thread = claim;
	}
	map_free(&claims, NULL);
}
