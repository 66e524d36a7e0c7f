/* Address ranges, and searches in sorted arrays of structs that begin with one. */
#pragma once

#include "lib/base/array.h"

struct range {
	uint64_t start, end; /* end is the first address after it */
};

static inline uint64_t range_size(struct range range)
{
	return range.end - range.start;
}

static inline bool range_has(struct range range, uint64_t address)
{
	return range.start <= address && address < range.end;
}

static inline bool range_covers(struct range outer, struct range inner)
{
	return outer.start <= inner.start && inner.end <= outer.end;
}

/* Empty, but valid, when the two do not meet. */
static inline struct range range_overlap(struct range a, struct range b)
{
	uint64_t start = MAX(a.start, b.start);

	return (struct range){ start, MAX(start, MIN(a.end, b.end)) };
}

typedef ARRAY(uint64_t) address_list;
typedef ARRAY(struct range) range_list;

int address_compare(const void *a, const void *b);

/* Appends in address order, joining a range to the last one where they touch. */
void range_list_add(range_list *list, struct range range);

/* Widens the ranges to whole units, sorts them, and joins those that touch. */
void range_list_merge(range_list *list, uint64_t unit);

/* These take lists that are sorted, and do not overlap within themselves. */
uint64_t range_list_size(const range_list *list);
bool range_list_meets(const range_list *list, struct range range);
void range_list_keep(range_list *list, const range_list *kept);
void range_list_remove(range_list *list, const range_list *removed);

/* Merges them, and writes them as "0-3,7". To free. */
char *range_list_text(range_list *list);

/* Appends those of such a text. False if it is not one. */
bool range_list_parse(const char *text, range_list *list);

/* By start; of two that start together, the longer comes first. */
int range_compare(const void *a, const void *b);

size_t range_count_up_to(const void *items, size_t count, size_t item_size, uint64_t address);
void *range_search(const void *items, size_t count, size_t item_size, uint64_t address);

/* The index from which a scan meets every item that holds the address or lies after it. */
#define range_scan_start(array, address)                                                           \
	((range_count_up_to((array)->items, (array)->count, sizeof(*(array)->items), address)      \
		  ?: 1) -                                                                          \
	 1)

/* The item that holds the address, or NULL. Items must not overlap. */
#define range_find(array, address)                                                                 \
	((typeof((array)->items))range_search((array)->items, (array)->count,                      \
					      sizeof(*(array)->items), address))

/* An index of ranges that may overlap or nest. Add them all, then finish, then find. */
struct range_entry {
	struct range range;
	uint64_t reach; /* the highest end up to this entry */
	uint64_t value;
};

typedef ARRAY(struct range_entry) range_index;

void range_index_finish(range_index *index);
/* The innermost range that holds the address; among equals, the one with the lowest value. */
const struct range_entry *range_index_find(const range_index *index, uint64_t address);
