/* What to capture, and where to put it. */
#pragma once

#include "capture/cohort.h"
#include "capture/epiphany/options.h"
#include "capture/gpu/options.h"
#include "capture/occasion.h"
#include "lib/base/error.h"
#include "lib/base/progress.h"
#include "lib/debuginfo/finder.h"
#include "lib/snapshot/packing.h"

struct capture_request {
	pid_t pid;	     /* 0 for an Epiphany chip alone */
	bool freeze;	     /* never fork */
	bool stacks_only;    /* leave bulk memory out */
	bool without_openmp; /* with stacks only, leave out its structures and awaited locks too */
	bool unranked;	     /* the rank in its variables is only inherited */
	bool for_query;	     /* leave the heap out if it does not fit in memory */
	bool without_causes; /* do not look for what the threads wait for */
	bool without_chapel; /* take only its locale's number from a Chapel log */
	/* An empty file to write the core to; with -1, the snapshot stays in memory. */
	int core;
	const struct codec *codec;	   /* to compress it with */
	const struct search_paths *bundle; /* if set, embed every file, and look here too */
	const char *scratch_directory;	   /* for memory that must be set aside during the stop */
	struct progress *progress;
	struct cohort_member *member;	 /* if it is one of several that are stopped together */
	const struct occasion *occasion; /* only from the thread that watches the process */
	struct gpu_options gpu;
	struct epiphany_options epiphany;
	enum chip_extent chip_extent;
};
