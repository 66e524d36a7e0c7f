/* What the steps of one attempt at a live process share. */
#pragma once

#include "capture/essentials.h"
#include "capture/linux/precopy.h"
#include "capture/request.h"
#include "lib/snapshot/core_write.h"

#define ONLY_STACKS "only stacks are copied"

/* What one attempt at a capture leaves to the next. */
struct history {
	bool has_copied_ahead, has_forked;
	struct snapshot *draft; /* of the first stop, if a pre-copy made it */
	uint64_t pause;		/* of all stops so far */
};

struct capture {
	struct history *history;
	const struct capture_request *request;
	struct snapshot *snapshot;
	const char *why_frozen; /* NULL while a fork is planned */
	bool stacks_only;
	range_list wanted; /* with stacks only, all that is kept */
	bool again;	   /* the copy proved unusable */
	struct target target, copy;
	struct regions regions;
	int handover;
	struct tracer tracer;
	struct loan loan;
	struct precopy precopy;
	struct core_writer writer;
	struct essentials essentials;
	struct error *(*during_stop)(struct capture *capture);
	struct error *error;
};
