/*
 * Runs a route to the GPU in a worker process, so that the GPU runs on whatever happens to the
 * driver or to pcap.
 *
 * Nothing resumes a GPU whose debugger dies. So the worker takes no signals, and is only ever asked
 * to stop reading. A keeper process watches it and outlives pcap. If the worker crashes, or hangs,
 * while it holds a GPU, the keeper starts another that does nothing but attach and let go.
 */
#pragma once

#include "capture/gpu/gpu.h"

/* Shared by the three processes. */
struct work {
	pid_t pid;
	bool all_memory;
	const char *gdb_oneapi, *scratch_directory, *user_status;
	uint64_t deadline;
	int devices, problems; /* two device files */
	_Atomic uint64_t devices_size, problems_size;
	uint64_t problems_start; /* those before it no longer matter */
	_Atomic uint64_t taken_at, pause;
	_Atomic uint64_t last_sign;  /* of life, by clock_now */
	_Atomic(uint32_t) held_tile; /* the route's number for it */
	_Atomic bool cancelled;
	_Atomic bool holding;	  /* some threads may be stopped */
	_Atomic bool rescuing;	  /* this worker is only to let go */
	_Atomic bool unavailable; /* the route does not exist here, and another may */
};

/* Returns once the worker is done, or soon after the deadline or Ctrl-C. */
struct error *work_run(struct work *work, void (*route)(struct work *work));

/* The rest is for routes. */

bool work_may_read(const struct work *work);
/* Past the deadline, only a worker that keeps calling this is left alive. */
void work_show_life(struct work *work);
void work_report(struct work *work, const char *advice, const char *format, ...) PRINTF_LIKE(3);
/* Reports the error, if there is one, and frees it. */
void work_report_error(struct work *work, const char *advice, struct error *error);
/*
 * Calls `read` on another thread, and fails if that crashes or outstays its time. Whatever it used
 * must then be left alone, but this thread can still let go of the GPU.
 */
struct error *work_apart(struct work *work, void (*read)(void *context), void *context);
