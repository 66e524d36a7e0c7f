/* A saved database as an input. Its rows are read where they lie, with new ids. */
#pragma once

#include "analyze/cell.h"
#include "lib/base/error.h"
#include "schema/schema.h"

struct saved {
	char *path;
	struct bytes mapping; /* holds no descriptor, so that thousands can be open */
	sqlite3 *database;
	enum detail detail;
	bool unfolded;
	int64_t counts[COUNTED_IDS]; /* of its own ids */
	int64_t before[COUNTED_IDS]; /* of those of earlier inputs */
	struct map tables;	     /* by schema */
	struct map stacks;	     /* our id for each of its own; see merging.c */
	char *damage;
};

/* Rows whose ids in SQLite follow one another. */
struct row_run {
	struct range rows;
	uint64_t to_id; /* added to a row's number */
};

struct saved_table {
	struct saved *saved;
	const struct table_schema *schema;
	bool missing;  /* it was not saved */
	bool was_read; /* to its end */
	size_t count, steps;
	ARRAY(struct row_run) runs;
	sqlite3_stmt *statement;
	size_t at; /* the row that the statement stands on; or SIZE_MAX */
	uint16_t columns[MOST_TABLE_COLUMNS]; /* the statement's for each of the schema's; 0 if it
						 has none */
};

enum saved_kind { NOT_A_DATABASE, OTHER_DATABASE, OUR_DATABASE };

/* By how the file starts. */
enum saved_kind saved_kind_at(const char *path);
/* Several threads may open one each. */
struct error *saved_open(const char *path, struct saved **ret);
void saved_close(struct saved *saved);

bool saved_has_table(const struct saved *saved, const char *name);
struct saved_table *saved_table(struct saved *saved, const struct table_schema *schema);
/* As it was saved. Valid until another row of the table is read. */
struct cell saved_cell(struct saved_table *table, size_t row, int column);
/* With an id as this run knows it. */
struct cell saved_renumbered(struct saved_table *table, size_t row, int column);
void saved_add_pointers(struct saved *saved, struct world *world);
void saved_note_damage(struct saved *saved, const char *why);
/* The first that reading has run into. */
struct error *saved_damage(const struct world *world);
/* A sentence, to free, on the tables that were asked for and some database lacks; or NULL. */
char *saved_missing(const struct world *world);
