/*
 * Puts a scan's rows in the order of some columns that have few values. SQLite's own sort, which
 * it needs for any GROUP BY, takes several times as long on millions of rows.
 */
#pragma once

#include "analyze/relation.h"

#define MOST_GROUPED 8

/* A zeroed one is empty. Add the rows, sort, then take them. */
struct grouping {
	const char *columns; /* their numbers, each plus 1 */
	ARRAY(struct group *) groups;
	struct map by_hash;
	struct arena arena;
	size_t next_group, next_row;
};

/* Only for a table whose rows are not those of lanes. */
void grouping_add(struct grouping *grouping, const struct relation *relation, struct row *row,
		  struct position position);
void grouping_sort(struct grouping *grouping);
/* False once there are no more. */
bool grouping_next(struct grouping *grouping, const struct relation *relation,
		   struct position *ret);
void grouping_free(struct grouping *grouping);
