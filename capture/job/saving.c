#include "capture/job/saving.h"

#include "capture/job/folder.h"
#include "capture/job/together.h"
#include "capture/linux/procfs.h"
#include "capture/output.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/snapshot/core_read.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* One cause often strikes every rank. */
#define MOST_NOTICES 10
#define FAILURE_FILE_SIZE (4 * KIB)

struct saver {
	struct job job;
	const struct capture_request *request;
	const struct series *series;
	const char *pattern;
	struct folder folder;
	bool *ended; /* for each process, whether that has been reported */
	bool failed;
	size_t notices;
	/* In a worker: */
	struct output output;
	char *path;
};

static struct error *open_file(void *context, size_t index, struct capture_request *request)
{
	struct saver *saver = context;
	AUTO_FREE char *suffix =
		must_format(".core%s", request->codec ? request->codec->suffix : "");

	saver->path = folder_file(&saver->folder, &saver->job.processes.items[index], suffix);
	TRY(output_open_in(saver->folder.path, &saver->output));
	request->core = saver->output.fd;
	request->scratch_directory = saver->output.directory;
	return NULL;
}

static struct error *close_file(void *context, size_t index, bool captured)
{
	struct saver *saver = context;
	struct error *error = captured && !output_publish_new(&saver->output, saver->path)
				      ? error_system("cannot create %s", saver->path)
				      : NULL;

	(void)index;
	output_close(&saver->output);
	return error;
}

static void say(struct saver *saver, const char *message)
{
	if (saver->notices++ < MOST_NOTICES)
		text_notice("%s", message);
}

/* Its name alone tells of the failure, should there be no room for the text. */
static void record_failure(struct saver *saver, const struct job_process *process,
			   const char *message)
{
	AUTO_FREE char *path = folder_file(&saver->folder, process, FAILED_SUFFIX);
	AUTO_CLOSE fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd >= 0)
		dprintf(fd, "%s\n", message);
	say(saver, message);
}

/* The ranks of a job that ends during a series do not all end at once; that is no failure. */
static void report_rank(struct saver *saver, size_t index, const struct rank_outcome *outcome)
{
	const struct job_process *process = &saver->job.processes.items[index];
	AUTO_FREE char *message = rank_outcome_describe(process, outcome);

	if (message && outcome->captured) {
		say(saver, message);
	} else if (message && !saver->ended[index]) {
		saver->ended[index] = !proc_lives(process->pid, process->started);
		saver->failed |= saver->series->taken == 1 || !saver->ended[index];
		record_failure(saver, process, message);
	}
}

static struct error *report(struct saver *saver, const struct rank_outcome *outcomes)
{
	const struct job *job = &saver->job;
	AUTO_FREE char *absence = saver->series->taken > 1 ? NULL : job_absence(job);
	uint64_t first = UINT64_MAX, last = 0, pause = 0;
	size_t captured = 0;

	saver->notices = 0;
	saver->failed |= job->absent;
	if (absence)
		record_failure(saver, NULL, absence);
	for (size_t i = 0; i < job->processes.count; i++) {
		report_rank(saver, i, &outcomes[i]);
		if (outcomes[i].captured) {
			captured++;
			first = MIN(first, outcomes[i].stopped_at);
			last = MAX(last, outcomes[i].stopped_at);
			pause = MAX(pause, outcomes[i].pause);
		}
	}
	if (saver->notices > MOST_NOTICES)
		text_notice("and %zu more; see: panalyze %s -q problems",
			    saver->notices - MOST_NOTICES, saver->folder.path);
	if (!captured)
		return error_new("nothing on %s could be captured", job_host());
	text_notice("wrote %zu of %zu %s on %s to %s: stopped within %.1f ms, paused %.1f ms "
		    "at most",
		    captured, job->processes.count + job->absent,
		    job->processes.items->rank.known ? "ranks" : "processes", job_host(),
		    saver->folder.path, (double)(last - first) / MILLISECOND,
		    (double)pause / MILLISECOND);
	return NULL;
}

static struct error *save_ranks(struct saver *saver)
{
	struct folder *folder = &saver->folder;

	if (!folder->path) {
		TRY(folder_open(saver->pattern, &saver->job, folder));
		if (folder->number)
			text_notice("%s holds this job at an earlier moment; adding number %u to "
				    "that series",
				    folder->path, folder->number + 1);
	}
	folder->number++;

	/* Kept free for saying that the disk was full. */
	int reserve = file_open_scratch(folder->path);

	if (reserve < 0)
		return error_system("cannot create a file in %s", folder->path);
	fallocate(reserve, 0, 0, (off_t)((saver->job.processes.count + 1) * FAILURE_FILE_SIZE));

	AUTO_FREE struct rank_outcome *outcomes = capture_together(
		&saver->job, saver->request,
		&(struct destination){ NULL, open_file, close_file, saver, folder->path });

	close(reserve);
	return report(saver, outcomes);
}

static struct error *save_moment(void *context)
{
	struct saver *saver = context;
	int lock = job_lock(&saver->job);
	struct error *error = save_ranks(saver);

	job_unlock(lock);
	return error;
}

struct error *job_save(const struct job_options *options, const struct capture_request *request,
		       const char *pattern, struct series *series)
{
	struct saver saver = { .request = request, .series = series, .pattern = pattern };
	struct error *error = job_find(options, &saver.job);

	saver.ended = must_alloc(saver.job.processes.count, sizeof(bool));
	array_each(process, &saver.job.processes)
		series_follow(series, process->pid);
	error = error ?: series_run(series, save_moment, &saver);
	if (!error && saver.failed)
		error = error_new("part of the job is missing from %s", saver.folder.path);
	array_free(&saver.job.processes);
	free(saver.folder.path);
	free(saver.ended);
	return error;
}
