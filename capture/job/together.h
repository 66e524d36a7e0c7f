/*
 * Captures a job's processes as of one moment. Each gets a worker process, with its own signals and
 * open files, so that whatever befalls one costs one rank. The workers end when their parent does.
 */
#pragma once

#include "capture/job/job.h"
#include "capture/request.h"

struct rank_outcome {
	bool captured;
	uint64_t stopped_at, pause; /* nanoseconds */
	uint64_t file_size;
	char message[1000]; /* why it was not captured; or else its snapshot's problems */
};

/* Where the snapshots go. */
struct destination {
	/* In the parent, just before each worker starts; or NULL. */
	struct error *(*prepare)(void *context, size_t index);
	/* In the worker: sets `core` and `scratch_directory`. */
	struct error *(*open)(void *context, size_t index, struct capture_request *request);
	/* In the worker, if that succeeded; or NULL. */
	struct error *(*close)(void *context, size_t index, bool captured);
	void *context;
	const char *folder; /* NULL if they stay in memory */
};

/* Returns an outcome for each process, to free. */
struct rank_outcome *capture_together(const struct job *job, const struct capture_request *request,
				      const struct destination *destination);

/* Takes over the error. */
void rank_outcome_fail(struct rank_outcome *outcome, struct error *error);
/* What went wrong with it, to free; NULL if nothing did. */
char *rank_outcome_describe(const struct job_process *process, const struct rank_outcome *outcome);
