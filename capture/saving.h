/* Takes one snapshot into a file, and tells the user about it. */
#pragma once

#include "capture/request.h"

/*
 * Sets the request's `core`, `scratch_directory` and `progress` itself. `number` is NULL but in a
 * series; see output_publish_numbered.
 */
struct error *capture_and_save(const struct capture_request *request, const char *pattern,
			       unsigned *number);

/* Says what went wrong with the snapshot, and what was written where. */
void report_saved(const struct snapshot *snapshot, const char *path);
/* To free. */
char *problem_for_notice(const struct problem *problem);
