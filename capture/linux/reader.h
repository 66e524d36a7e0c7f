/* The reader for a live Linux process. */
#pragma once

#include "capture/gpu/options.h"
#include "lib/base/error.h"
#include "lib/base/progress.h"
#include "lib/debuginfo/finder.h"
#include "lib/snapshot/packing.h"

struct capture_request {
	pid_t pid;
	bool freeze;	     /* never fork */
	bool stacks_only;    /* leave bulk memory out */
	bool without_openmp; /* with stacks only, leave out its structures and awaited locks too */
	bool without_causes; /* do not look for what the threads wait for */
	/* An empty file to write the core to; with -1, the snapshot stays in memory. */
	int core;
	const struct codec *codec;	   /* to compress it with */
	const struct search_paths *bundle; /* if set, embed every file, and look here too */
	const char *scratch_directory;	   /* for memory that must be set aside during the stop */
	struct progress *progress;
	struct gpu_options gpu;
};

/* The process is running again, or as stopped as it was, by the time this returns. */
struct error *linux_capture(const struct capture_request *request, struct snapshot **ret);
