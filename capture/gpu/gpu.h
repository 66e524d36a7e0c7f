/* Finds the GPUs that a process uses, and has each vendor's route capture them. */
#pragma once

#include "capture/gpu/options.h"
#include "capture/linux/target.h"
#include "capture/occasion.h"

/*
 * A route runs once the host's memory is safe and its threads run again. The snapshot then has the
 * process's environment, open files, mappings and modules.
 *
 * It adds a dump to `snapshot->dumps`, with `taken_at`, `pause` and a source that starts at offset
 * 0. It may add problems of kind PROBLEM_GPU for parts that it missed. An error becomes such a
 * problem too, with `advice`. It leaves the device running, and returns soon after the deadline
 * or Ctrl-C; see waiting.h.
 */
struct gpu_request {
	const struct target *target;
	const struct gpu_options *options;
	const char *scratch_directory; /* on a disk, for large files */
	uint64_t deadline;	       /* by clock_now */
	const char *advice;	       /* set by a route that fails; outlives the snapshot */
};

#define PROBLEM_GPU "gpu"
#define GPU_LATE_ADVICE "allow more time with --gpu-timeout"

/* Sets the advice, and passes the error on. */
static inline struct error *gpu_advise(struct gpu_request *request, const char *advice,
				       struct error *error)
{
	if (error)
		request->advice = advice;
	return error;
}

/* Whatever fails becomes a problem of the snapshot. `occasion` may be NULL. */
void gpu_capture(const struct target *target, const struct gpu_options *options,
		 const struct occasion *occasion, const char *scratch_directory,
		 struct snapshot *snapshot);
