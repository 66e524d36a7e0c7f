/* panalyze --job: the snapshots of a job, held in memory. */
#pragma once

#include "capture/job/options.h"
#include "capture/request.h"

/*
 * Adds a snapshot for each rank. A rank that could not be captured is reported, becomes a problem
 * of the first snapshot, and is counted in `failures`. No file stays open.
 */
struct error *job_snapshots(const struct job_options *options,
			    const struct capture_request *request, snapshot_list *out,
			    size_t *failures);
