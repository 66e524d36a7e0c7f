/* A table's parts and rows in one world, and indexes over them. It knows no SQL. */
#pragma once

#include "analyze/table.h"

struct listed_part {
	struct part part;
	bool listed;
	struct rows rows;
};

struct position {
	uint32_t part, row;
};

/* The rows that may match one probe. */
struct matches {
	const struct index_entry {
		uint64_t hash;
		struct position position;
	} * next, *end;
};

struct relation {
	const struct table *table;
	struct world *world;
	bool divided;
	ARRAY(struct listed_part) parts;
	struct map indexes;
	uint8_t roles[64];
};

/* The columns that a part fixes. */
enum role { ROLE_NONE, ROLE_SNAPSHOT, ROLE_DEVICE, ROLE_DEVICE_KIND, ROLE_MODULE, ROLE_THREAD };

void relation_init(struct relation *relation, const struct table *table, struct world *world);
void relation_free(struct relation *relation);

/* Part numbers. With an id, only those of that thread or snapshot. */
struct range relation_all_parts(struct relation *relation);
struct range relation_parts_of(struct relation *relation, enum role role, struct maybe id);
const struct rows *relation_rows(struct relation *relation, size_t part);

void row_move(struct row *row, struct relation *relation, struct position position);
void row_free(struct row *row);
struct cell relation_cell(const struct relation *relation, struct row *row, int column);
struct cell part_cell(const struct part *part, enum role role);

/*
 * Finds the rows whose `columns`, a bit each, hash to `hash`. The first probe of a kind returns
 * false, and the caller scans: one scan is cheaper than an index, and LIMIT can end it.
 */
bool relation_probe(struct relation *relation, struct range parts, uint64_t columns, uint64_t hash,
		    struct matches *ret);
