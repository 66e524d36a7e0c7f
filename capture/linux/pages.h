/* Finds the pages that a process uses, without touching any. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/range.h"

enum page_choice {
	PAGES_IN_USE,	/* in memory or in swap */
	PAGES_MODIFIED, /* of those, the ones that no file backs */
};

struct error *pages_find(int pagemap, struct range range, enum page_choice choice, range_list *out);
/* How many bytes from `address` on are in private pages that no other process maps. */
size_t pages_own_size(int pagemap, uint64_t address, size_t size);

/* For mappings whose writes are tracked; see tracking.h. */

bool pages_are_tracked(int pagemap, uint64_t address);
/* Starts to note writes to the small pages that are in memory, and lists them. */
struct error *pages_protect(int pagemap, struct range range, range_list *out);
/* `unchanged` are in memory, and not written since their protection. `in_use` may be NULL. */
struct error *pages_find_tracked(int pagemap, struct range range, range_list *in_use,
				 range_list *unchanged);
