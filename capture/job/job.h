/* The processes of a parallel job that run on this machine. docs/jobs.md gives the rules. */
#pragma once

#include "capture/job/options.h"
#include "lib/base/error.h"
#include "lib/snapshot/snapshot.h"

struct job_process {
	pid_t pid;
	uint64_t started; /* tells it from a later one with the same id */
	struct maybe rank;
	bool unranked; /* whatever rank its variables give is not its own */
};

struct job {
	ARRAY(struct job_process) processes; /* by rank; never empty */
	size_t absent; /* ranks that the launcher has placed here, and that have no process */
};

/* Free `processes` afterwards. */
struct error *job_find(const struct job_options *options, struct job *job);

/* Waits until no other pcap is capturing the job. */
int job_lock(const struct job *job);
void job_unlock(int lock);

const char *job_host(void);
/* Says how many are absent, to free; NULL if none is. */
char *job_absence(const struct job *job);
