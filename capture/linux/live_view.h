/* A snapshot without threads, that reads the process itself rather than a copy of it. */
#pragma once

#include "capture/linux/regions.h"
#include "capture/linux/target.h"

/* Even of a running process, this is good enough for finding modules and their symbols. */
struct snapshot *live_view_create(const struct target *target, const struct regions *regions);
void live_view_refresh(struct snapshot *view, const struct target *target,
		       const struct regions *regions);
/* Makes `memory` read the process itself, for as long as `owner` lasts. */
void live_memory(struct snapshot *owner, const struct target *target, const struct regions *regions,
		 extent_list *memory);
