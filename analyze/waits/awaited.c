/* The thread that a barrier or a wait for tasks is waiting for. */
#include "analyze/waits/waits.h"

/* Of several, one that is held up for good explains more than one that will come. */
static int urgency(const struct wait *wait)
{
	return !wait ? -1 : wait->owner ? 2 : wait->kind && !wait->blockage.timed;
}

static void consider(const struct wait **best, const struct wait *candidate)
{
	if (urgency(candidate) > urgency(*best))
		*best = candidate;
}

static bool is_at_barrier_of(const struct wait *wait, const struct omp_region *region)
{
	return wait->kind == WAIT_BARRIER && wait->omp && wait->omp->region == region;
}

static void settle_barrier(const struct inquiry *inquiry, const struct omp_region *region)
{
	const struct wait *late = NULL;

	for (uint32_t i = 0; i < region->team_size; i++) {
		const struct omp_thread *member = region->members[i];
		const struct wait *wait = member ? wait_of(inquiry, member->thread) : NULL;
		/* When only tasks are left, a thread that has none is about to wait too. */
		bool is_free = member && member->region == region && member->task &&
			       !member->task->is_explicit;

		if (wait && !is_at_barrier_of(wait, region) &&
		    !(region->barrier_awaits_tasks && is_free))
			consider(&late, wait);
	}
	for (uint32_t i = 0; late && i < region->team_size; i++)
		if (region->members[i] &&
		    is_at_barrier_of(wait_of(inquiry, region->members[i]->thread), region))
			wait_of(inquiry, region->members[i]->thread)->owner = late->actor;
}

static bool waits_for_tasks(const struct wait *wait, const struct omp_task *task)
{
	return (wait->kind == WAIT_TASKWAIT || wait->kind == WAIT_TASKGROUP) &&
	       wait->omp->task == task;
}

/*
 * A plain taskwait waits for every child. A group or a `depend` clause may leave some out, so there
 * the one thread that runs a descendant is only inferred.
 */
static void settle_task_waits(const struct inquiry *inquiry, const struct openmp *openmp)
{
	AUTO_FREE const struct wait **best = must_alloc(inquiry->count + 1, sizeof(*best));
	AUTO_FREE bool *several = must_alloc(inquiry->count + 1, sizeof(bool));
	struct map passed = { 0 };

	array_each(each, &openmp->tasks) {
		const struct omp_task *task = *each;
		const struct wait *runner = task->is_explicit && task->thread
						    ? wait_of(inquiry, task->thread->thread)
						    : NULL;

		for (const struct omp_task *above = task;
		     runner && above->is_explicit && above->parent; above = above->parent) {
			const struct omp_task *parent = above->parent;
			struct wait *wait =
				parent->thread ? wait_of(inquiry, parent->thread->thread) : NULL;
			uint64_t key = hash_number(above->number, (uint64_t)runner->actor->id);

			if (above != task && map_get(&passed, key))
				break;
			map_put(&passed, key, &passed);
			if (!wait || wait == runner || !waits_for_tasks(wait, parent) ||
			    (wait->kind == WAIT_TASKWAIT && above != task))
				continue;
			several[wait - inquiry->waits] |= best[wait - inquiry->waits] &&
							  best[wait - inquiry->waits] != runner;
			consider(&best[wait - inquiry->waits], runner);
		}
	}
	map_free(&passed, NULL);
	for (size_t i = 0; i < inquiry->count; i++) {
		struct wait *wait = &inquiry->waits[i];
		bool waits_for_all = best[i] && wait->kind == WAIT_TASKWAIT &&
				     wait_passes_through(wait, "taskwait") &&
				     !wait_passes_through(wait, "_dep");

		if (best[i] && (waits_for_all || !several[i])) {
			wait->owner = best[i]->actor;
			wait->inferred = !waits_for_all;
		}
	}
}

void find_awaited_threads(const struct inquiry *inquiry)
{
	const struct openmp *openmp = inquiry->input->openmp;

	settle_task_waits(inquiry, openmp);
	/* Inner regions first: a thread may be late for one barrier because it waits at another. */
	for (size_t i = openmp->regions.count; i--;)
		settle_barrier(inquiry, openmp->regions.items[i]);
}
