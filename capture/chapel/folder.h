/* Finds the logs of a run on disk. Each locale's becomes a snapshot that has no process. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/map.h"
#include "lib/snapshot/snapshot.h"

/* A zeroed one is empty. */
struct chapel_folders {
	ARRAY(struct snapshot *) snapshots; /* for the caller to take */
	struct map opened;		    /* so that R/R-* opens the run once */
};

/*
 * Opens the run that a file belongs to, or each run in a folder. Sets `found` if the path has to do
 * with Chapel, and fails if no log there is readable.
 */
struct error *chapel_folders_open(struct chapel_folders *folders, const char *path, bool *found);
