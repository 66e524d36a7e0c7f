#pragma once

#include "lib/snapshot/memory_copy.h"
#include "lib/snapshot/packing.h"

/* As memory_copy, but writes the file of `size` bytes compressed, on every CPU. */
struct error *pack_write(const struct codec *codec, const placement_list *placements, uint64_t size,
			 int fd, struct progress *progress, range_list *unreadable);
