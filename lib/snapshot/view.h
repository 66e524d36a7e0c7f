/* Part of a source, in memory: mapped if it is a plain file, else unpacked as it is asked for. */
#pragma once

#include "lib/snapshot/memory.h"

struct view {
	struct source source; /* reads from the view's start on */
	const struct source *whole;
	uint64_t offset, size;
	uint8_t *data;
	size_t before; /* bytes of the mapping that precede `data` */
	bool *filled;  /* for each chunk; NULL if the file is mapped */
};

/* NULL, with errno, if there is no room. Destroy it as a source. */
struct view *view_create(const struct source *whole, uint64_t offset, uint64_t size);
bool view_fill(struct view *view, uint64_t offset, uint64_t size);

/* Has no data unless the whole span can be read. */
static inline struct bytes view_bytes(struct view *view, uint64_t offset, uint64_t size)
{
	if (offset > view->size || size > view->size - offset ||
	    (view->filled && !view_fill(view, offset, size)))
		return (struct bytes){ 0 };
	return (struct bytes){ view->data + offset, to_size(size) };
}
