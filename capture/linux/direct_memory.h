#pragma once

#include "capture/linux/target.h"

/*
 * Reads a stopped process with one copy instead of the two of /proc/PID/mem. It pins each page,
 * which makes the kernel duplicate one that is shared with a fork: use it only where none is.
 */
struct source *direct_memory_open(const struct target *target, const struct source *slower);
/* From the start of a page of a running process, for as far as its pages are safe to pin. */
size_t direct_memory_read_own(const struct target *target, void *data, size_t size,
			      uint64_t address);
