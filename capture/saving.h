/* Takes one snapshot into a file, and tells the user about it. */
#pragma once

#include "capture/request.h"

/* Sets the request's `core`, `scratch_directory` and `progress` itself. */
struct error *capture_and_save(const struct capture_request *request, const char *pattern);

/* Says what went wrong with the snapshot, and what was written where. */
void report_saved(const struct snapshot *snapshot, const char *path);
