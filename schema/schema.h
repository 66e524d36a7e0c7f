/* tables.def, as C. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum column_type {
	COLUMN_INTEGER,
	COLUMN_ADDRESS, /* a 64-bit pattern, printed in hexadecimal */
	COLUMN_REAL,
	COLUMN_TEXT,
	COLUMN_BLOB,
	COLUMN_VALUE, /* any of them */
};

/* What a column's ids stand for. They change when a saved database joins other inputs. */
enum id_kind {
	ID_NONE = -1,
	ID_SNAPSHOT,
	ID_DEVICE,
	ID_THREAD,
	ID_KERNEL,
	ID_IN_SNAPSHOT, /* each snapshot has a block of them */
	ID_STACK,
};

/* A set of columns is a word. */
#define MOST_TABLE_COLUMNS 64
#define COUNTED_IDS (ID_KERNEL + 1)
#define IDS_PER_SNAPSHOT INT64_C(100000000)

struct column {
	const char *name; /* NULL after the last */
	enum column_type type;
	const char *description;
	enum id_kind ids;
};

struct table_schema {
	const char *name, *description;
	const struct column *columns;
};

/* For each table, frames_schema and the column numbers frames_thread, frames_depth and so on. */
/* clang-format off */
#define TABLE(name, description) extern const struct table_schema name##_schema; enum name##_column {
#define COLUMN(table, name, type, description) table##_##name,
#define ID(table, name, kind, description) table##_##name,
#define END };
#include "schema/tables.def"
/* clang-format on */

/* Ends with NULL. */
extern const struct table_schema *const schema_tables[];

/* In any letter case; or NULL. */
const struct table_schema *schema_named(const char *name);
/* Whether a database is saved without it, unless it is named. */
bool schema_is_huge(const struct table_schema *table);
/* As declared to SQLite, which gives it back for the columns of a result. */
const char *column_type_name(enum column_type type);
/* As the manual gives it. */
const char *column_type_shown(enum column_type type);
/* The CREATE TABLE statement for one of SQLite's databases, to free. Meanings are its comments. */
char *schema_declaration(const struct table_schema *table, const char *database, bool explained);
/* The reference for all tables, in Markdown. */
void schema_print(FILE *out);
