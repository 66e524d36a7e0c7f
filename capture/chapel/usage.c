#include "capture/chapel/usage.h"

static void add_duration(int64_t *sum, int64_t more)
{
	if (more != CHAPEL_UNKNOWN && __builtin_add_overflow(MAX(*sum, 0), more, sum))
		*sum = INT64_MAX;
}

static void count_tasks(struct chapel_log *log)
{
	array_each(each, &log->tasks) {
		const struct chapel_task *task = *each;

		if (task->overhead || task->is_main)
			continue;
		log->damage.unmatched +=
			!task->site || (task->active && task->began == CHAPEL_UNKNOWN);
		if (!task->site)
			continue;
		task->site->tasks++;
		add_duration(&task->site->task_time, chapel_duration(task->began, task->ended));
		log->spans.items[task->site->place.span].usage.tasks++;
	}
}

/* A task that is never heard of after a pause is taken to have ended in it. */
static void count_concurrency(struct chapel_log *log, const chapel_steps *steps, uint32_t running)
{
	struct chapel_span *span = log->spans.items;
	uint32_t pauses = 0;
	AUTO_FREE uint32_t *lost_in = must_alloc(log->pauses + 1, sizeof(*lost_in));

	span->usage.concurrency = running;
	array_each(step, steps) {
		const struct chapel_task *task =
			step->kind <= STEP_END ? log->tasks.items[step->task] : NULL;

		if (step->kind == STEP_TAG) {
			span++;
		} else if (!task) {
			running -= lost_in[pauses];
			lost_in[pauses++] = 0;
		} else if (!task->overhead && task->began != CHAPEL_UNKNOWN) {
			running = step->kind == STEP_BEGIN ? running + 1 : running - 1;
			lost_in[task->seen_after] += task->ended == CHAPEL_UNKNOWN;
		}
		span->usage.concurrency = MAX(span->usage.concurrency, running);
	}
}

/* As in chplvis, the main task counts once in each span, and once in the whole. */
void chapel_add_up(struct chapel_log *log, const chapel_steps *steps)
{
	uint32_t main_tasks = !log->header.locale;
	struct chapel_usage *whole = &log->usage;
	size_t kept = 0;

	count_tasks(log);
	count_concurrency(log, steps, main_tasks);
	*whole = (struct chapel_usage){ main_tasks, 0, CHAPEL_UNKNOWN, CHAPEL_UNKNOWN,
					CHAPEL_UNKNOWN };
	array_each(span, &log->spans) {
		whole->tasks += span->usage.tasks;
		whole->concurrency = MAX(whole->concurrency, span->usage.concurrency);
		add_duration(&whole->user_time, span->usage.user_time);
		add_duration(&whole->system_time, span->usage.system_time);
		add_duration(&whole->clock_time, span->usage.clock_time);
		span->usage.tasks += main_tasks;
	}
	array_each(site, &log->task_sites)
		if ((*site)->tasks)
			log->task_sites.items[kept++] = *site;
	log->task_sites.count = kept;
}
