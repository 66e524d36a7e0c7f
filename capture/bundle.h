#pragma once

#include "lib/debuginfo/finder.h"

/* Adds the debug files of every module to those that the snapshot keeps. */
void bundle_debug_files(struct snapshot *snapshot, const struct search_paths *paths, pid_t pid);
