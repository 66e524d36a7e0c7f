#include "analyze/shell/live.h"

#include "capture/job/job.h"
#include "capture/linux/procfs.h"

#include <time.h>

struct error *live_follow(const struct options *options, struct series *series)
{
	AUTO_ARRAY struct job job = { 0 };

	array_each(pid, &options->pids)
		series_follow(series, *pid);
	if (job_is_named(&options->job))
		TRY(job_find(&options->job, &job));
	array_each(process, &job.processes)
		series_follow(series, process->pid);
	return NULL;
}

bool live_has_ended(const struct options *options, const struct series *series)
{
	bool job_lives = !job_is_named(&options->job);

	for (size_t i = 0; i < series->processes.count; i++) {
		const struct followed *process = &series->processes.items[i];
		bool lives = proc_lives(process->pid, process->started);

		if (i < options->pids.count && !lives)
			return true;
		job_lives |= i >= options->pids.count && lives;
	}
	return !job_lives;
}

struct error *live_open(struct session *session, const struct series *series, const char *asked)
{
	if (session_has_inputs(session) && live_has_ended(session->options, series))
		return error_new("the target has ended");
	return session_open(session, asked);
}

char *time_of_day(void)
{
	struct tm now = { 0 };

	localtime_r(&(time_t){ time(NULL) }, &now);
	return must_format("%02d:%02d:%02d", now.tm_hour, now.tm_min, now.tm_sec);
}
