/* Typed growable arrays. A zeroed array is empty; growing moves the items. */
#pragma once

#include "lib/base/alloc.h"

#define ARRAY(type)                                                                                \
	struct {                                                                                   \
		typeof(type) *items;                                                               \
		size_t count, capacity;                                                            \
	}

/* Appends the item that the remaining arguments initialise, and yields its address. */
#define array_add(array, ...)                                                                      \
	({                                                                                         \
		typeof(array) into = (array);                                                      \
		typeof(*into->items) added = { __VA_ARGS__ };                                      \
		into->items = array_room(into->items, into->count, &into->capacity,                \
					 sizeof(typeof(added)));                                   \
		into->items[into->count] = added;                                                  \
		&into->items[into->count++];                                                       \
	})

/* Appends a copy of a whole item. */
#define array_push(array, item) (*array_add(array, 0) = (item))

#define array_each(item, array)                                                                    \
	for (typeof(*(array)->items) *item = (array)->items;                                       \
	     item && item < (array)->items + (array)->count; item++)

#define array_last(array) ((array)->count ? &(array)->items[(array)->count - 1] : NULL)

#define array_sort(array, compare)                                                                 \
	((array)->count ? qsort((array)->items, (array)->count, sizeof(*(array)->items), compare)  \
			: (void)0)

#define array_free(array)                                                                          \
	(free((array)->items), (array)->items = NULL, (array)->count = (array)->capacity = 0)

/* For a local array: its items come first, so this frees them. */
#define AUTO_ARRAY AUTO_FREE

static inline void *array_room(void *items, size_t count, size_t *capacity, size_t item_size)
{
	if (items && count < *capacity)
		return items;
	*capacity = MAX(count * 2, 4);
	return must_resize(items, *capacity, item_size);
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
