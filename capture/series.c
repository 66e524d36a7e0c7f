#include "capture/series.h"

#include "capture/linux/procfs.h"
#include "capture/waiting.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <unistd.h>

/* How soon the end of the processes, or of a wait, is noticed. */
#define GLANCE (20 * MILLISECOND)

void series_follow(struct series *series, pid_t pid)
{
	AUTO_CLOSE directory = proc_open(pid);
	struct task_stat stat = { 0 };

	proc_task_stat(directory, pid, &stat);
	array_add(&series->processes, pid, stat.started);
}

static bool processes_have_ended(const struct series *series)
{
	array_each(process, &series->processes)
		if (proc_lives(process->pid, process->started))
			return false;
	return series->processes.count;
}

static bool series_is_over(const struct series *series)
{
	return series->taken &&
	       (!series->every || series->taken == series->count || processes_have_ended(series));
}

bool series_begin(struct series *series)
{
	uint64_t now = clock_now();
	bool overdue = false;

	array_each(process, &series->processes)
		overdue |= series->every && timed_waits_are_overdue(&series->waits, process->pid);
	if (overdue) {
		series->due = now + GLANCE;
		return false;
	}
	/* The beat holds, unless a whole one has been missed. */
	series->beat = series->taken && series->beat + series->every > now ? series->beat : now;
	series->due = series->beat += series->every;
	series->waits.snapshots++;
	series->taken++;
	return true;
}

void series_free(struct series *series)
{
	array_free(&series->processes);
	timed_waits_free(&series->waits);
}

/* Returns whether there is a next one. */
static bool await_next(struct series *series)
{
	bool begun = false;

	interruptions_defer();
	while (!begun && !was_interrupted() && !series_is_over(series)) {
		uint64_t now = clock_now();

		if (now < series->due)
			usleep((useconds_t)(MIN(series->due - now, GLANCE) / 1000));
		else
			begun = series_begin(series);
	}
	interruptions_allow();
	return begun && !was_interrupted();
}

struct error *series_run(struct series *series, struct error *(*take)(void *context), void *context)
{
	struct error *error = NULL;

	while (!error && await_next(series))
		error = take(context);
	if (error && series->taken > 1 && processes_have_ended(series)) {
		error_free(error);
		error = NULL;
	}
	if (!error && series->every && series->taken != series->count && !was_interrupted())
		text_notice("the series is over, since its target has ended");
	series_free(series);
	return error;
}
