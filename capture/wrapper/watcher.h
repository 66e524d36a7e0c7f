/* The process that traces a wrapped command and all that it starts. It has one thread. */
#pragma once

#include "capture/nvidia/settings.h"
#include "capture/options.h"
#include "capture/wrapper/family.h"
#include "capture/wrapper/siblings.h"

struct borrower {
	int connection;
	pid_t pid; /* of the process that it has; 0 until it says */
};

struct watcher {
	const struct pcap_options *options;
	struct cuda_names cuda;
	struct family family;
	struct member *command; /* NULL once it has ended */
	uint64_t started;	/* all times are by clock_now */

	int stops, command_end, handovers; /* descriptors to wait on */
	uint64_t stops_due;		   /* when to look for more without a signal; or 0 */
	ARRAY(struct borrower) borrowers;
	struct siblings siblings;

	unsigned kept; /* snapshots */
	char *peer_file;
	uint64_t kept_at;
	bool is_failing;		/* and the other ranks have yet to be waited for */
	ARRAY(struct scene *) suspects; /* of failing exits, which the command may yet pass on */
	uint64_t provisional_bytes;

	enum { RUNNING, TIMED_OUT, TERMINATING, FORCING } stage;
	uint64_t deadline; /* of that stage; 0 if there is none */

	struct series series;
	pid_t round_taker; /* the child that takes its latest snapshot; or 0 */
};

struct error *watcher_start(struct watcher *watcher, pid_t command);
/* Until the command has ended. */
void watcher_run(struct watcher *watcher);
