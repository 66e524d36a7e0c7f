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
	uint8_t slot; /* 0 for the part's own rows; then one for each of its lanes */
};

/* Goes through the rows of some parts. Set the first six members, and start it. */
struct walk {
	struct range parts;
	struct maybe lane, module_hash;
	const char *name;
	struct maybe lowest_end, highest_start; /* both or neither */
	struct position at;
	uint8_t last_slot;
	struct rows rows; /* of the slot */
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
	uint64_t generation; /* of the world */
	bool divided;
	ARRAY(struct listed_part) parts;
	struct map indexes;
	uint8_t roles[MOST_TABLE_COLUMNS];
};

/* The columns that a part fixes. */
enum role {
	ROLE_NONE,
	ROLE_SNAPSHOT,
	ROLE_DEVICE,
	ROLE_DEVICE_KIND,
	ROLE_MODULE,
	ROLE_THREAD,
	ROLE_LANE
};

void relation_init(struct relation *relation, const struct table *table, struct world *world);
void relation_free(struct relation *relation);

/* Part numbers. With an id, only those of that thread or snapshot. */
struct range relation_all_parts(struct relation *relation);
struct range relation_parts_of(struct relation *relation, enum role role, struct maybe id);

/* A database's rows can only be scanned or indexed: set no lane, module or name for them. */
bool walk_has_saved(const struct walk *walk, const struct relation *relation);
/* These return false once it has ended. */
bool walk_start(struct walk *walk, struct relation *relation);
bool walk_next(struct walk *walk, struct relation *relation);
/* To a row that an index gave. */
void walk_jump(struct walk *walk, struct relation *relation, struct position position);

void row_move(struct row *row, const struct relation *relation, const struct walk *walk);
void row_free(struct row *row);
struct cell relation_cell(const struct relation *relation, struct row *row, int column);

/*
 * Finds the rows of a walk whose `columns`, a bit each, hash to `hash`. The first probe of a kind
 * returns false, and the caller scans: one scan is cheaper than an index, and LIMIT can end it.
 */
bool relation_probe(struct relation *relation, const struct walk *walk, uint64_t columns,
		    uint64_t hash, struct matches *ret);
