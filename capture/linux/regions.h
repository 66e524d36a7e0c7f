/* A process's mappings, with what the kernel says about each. */
#pragma once

#include "lib/base/error.h"
#include "lib/snapshot/snapshot.h"

enum region_trait {
	REGION_DONT_DUMP = 1 << 0,
	REGION_NOT_INHERITED = 1 << 1, /* a child gets zeros, or nothing */
	REGION_DEVICE = 1 << 2,	       /* reading it may act on hardware */
	REGION_HUGETLB = 1 << 3,
	REGION_LOCKED = 1 << 4,
	REGION_USERFAULT = 1 << 5, /* the program supplies its pages */
	REGION_TRACKED = 1 << 6,   /* by a pre-copy */
};

struct region {
	struct mapping mapping;
	uint64_t inode;
	unsigned traits;
	uint64_t resident, modified, swapped, shared, huge; /* bytes */
};

struct regions {
	ARRAY(struct region) list;
	bool counts_are_current;  /* read from a process that has not run since */
	const range_list *in_use; /* the pages of tracked regions */
};

/* Walks the page tables, which takes time in proportion to the memory in use. */
struct error *regions_read(int directory, struct arena *arena, struct regions *ret);
/* Lists the mappings again, but takes their traits from the earlier reading where that is safe. */
struct error *regions_update(int directory, struct arena *arena, struct regions *regions);

/* Makes them the mappings of the snapshot's host. */
void regions_publish(const struct regions *regions, struct snapshot *snapshot);

/* Private memory with no file behind it. */
bool region_is_anonymous(const struct region *region);
/* Whether the kernel itself provides it, as it does the vDSO. */
bool region_is_special(const struct region *region);
/* Private memory that the program allows in a core, and that reading does not act on. */
bool region_is_plainly_readable(const struct region *region);
