/* The folder that takes a job's snapshots, from any number of nodes and moments. */
#pragma once

#include "capture/job/job.h"

struct folder {
	char *path;
	unsigned number; /* of the latest capture of the job on this node; 0 if there is none */
};

/* Makes it, or checks that it holds no other job. `pattern` may have %h and %t. Free `path`. */
struct error *folder_open(const char *pattern, const struct job *job, struct folder *folder);
/* To free. `process` is NULL for a file about the node as a whole. */
char *folder_file(const struct folder *folder, const struct job_process *process,
		  const char *suffix);
