/* Chooses the memory that a snapshot keeps, by the kernel's rules for a core and the pages in use.
 */
#pragma once

#include "capture/linux/regions.h"
#include "capture/linux/target.h"

struct selection {
	struct snapshot *snapshot;
	const struct target *target;	     /* the process, or its frozen copy */
	const struct source *plain, *direct; /* two ways to its memory */
	const struct source *source;	     /* the one for the region in hand */
	bool counts_are_current;
	unsigned filter;	/* as in /proc/PID/coredump_filter */
	const range_list *only; /* if set, all that is wanted besides the headers of modules */
	extent_list chosen;

	struct range module;	      /* the last one seen */
	range_list module_pages;      /* that identify it */
	uint64_t blind_reads, hidden; /* bytes of shared memory whose use is unknown */
};

struct error *selection_begin(struct selection *selection, const struct target *target,
			      const struct regions *regions, struct snapshot *snapshot);
/* Call in address order. Notes in the mapping why anything was left out. */
struct error *selection_add(struct selection *selection, struct region *region);
/* Leaves `chosen` sorted, for the caller to take. */
void selection_end(struct selection *selection);
