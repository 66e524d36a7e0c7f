/* Chooses the memory that a snapshot keeps, by the kernel's rules for a core and the pages in use.
 */
#pragma once

#include "capture/linux/regions.h"
#include "capture/linux/target.h"

/*
 * `target` is the process, or its frozen copy. If set, `wanted` picks the regions, and `only` is
 * all that is kept besides the headers of modules. Notes in each mapping why anything was left out.
 */
struct error *selection_choose(const struct target *target, struct regions *regions,
			       struct snapshot *snapshot, bool (*wanted)(const struct region *),
			       const range_list *only, extent_list *ret);
