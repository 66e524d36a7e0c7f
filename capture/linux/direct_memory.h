#pragma once

#include "capture/linux/target.h"

/*
 * Reads a stopped process with one copy instead of the two of /proc/PID/mem. It pins each page,
 * which makes the kernel duplicate one that is shared with a fork: use it only where none is.
 */
struct source *direct_memory_open(const struct target *target, const struct source *slower);
