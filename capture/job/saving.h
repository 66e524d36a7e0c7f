/* pcap --job: a folder of snapshots, and a word on each rank that is not among them. */
#pragma once

#include "capture/job/options.h"
#include "capture/request.h"
#include "capture/series.h"

/* Fails if any rank did, after saving the others. */
struct error *job_save(const struct job_options *options, const struct capture_request *request,
		       const char *pattern, struct series *series);
