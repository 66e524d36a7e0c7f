/* A stopped tile's memory, as a source that keeps each page that is read through it. */
#pragma once

#include "capture/intel/tile.h"

struct pages {
	struct tile *tile;
	enum tile_memory memory;
	size_t thread;	     /* whose view it is */
	uint64_t *allowance; /* if set, how many more bytes may be asked of the device */
	struct map offsets;  /* by a page's address */
	struct source source;
};

/* Makes `memory` read the addresses below `end` through the pages. */
void pages_serve(struct pages *pages, extent_list *memory, uint64_t end);
/* Returns how many bytes from the range's start on are now kept. */
uint64_t pages_keep(struct pages *pages, struct range range);
/* Keeps all that can be read on both sides of what is kept. */
void pages_spread(struct pages *pages);
bool pages_read(struct pages *pages, uint64_t address, void *data, size_t size);
/* Makes `memory` what was kept, and frees the rest. */
void pages_finish(struct pages *pages, extent_list *memory);

#define GLOBAL_PAGE_SIZE (4 * KIB)
