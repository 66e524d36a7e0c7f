/* tables.def, as C. */
#pragma once

#include <stdio.h>

enum column_type {
	COLUMN_INTEGER,
	COLUMN_ADDRESS, /* a 64-bit pattern, printed in hexadecimal */
	COLUMN_REAL,
	COLUMN_TEXT,
	COLUMN_BLOB,
	COLUMN_VALUE, /* any of them */
};

struct column {
	const char *name; /* NULL after the last */
	enum column_type type;
	const char *description;
};

struct table_schema {
	const char *name, *description;
	const struct column *columns;
};

/* For each table, frames_schema and the column numbers frames_thread, frames_depth and so on. */
/* clang-format off */
#define TABLE(name, description) extern const struct table_schema name##_schema; enum name##_column {
#define COLUMN(table, name, type, description) table##_##name,
#define END };
#include "schema/tables.def"
/* clang-format on */

/* As declared to SQLite, which gives it back for the columns of a result. */
const char *column_type_name(enum column_type type);
/* The CREATE TABLE statement, to free. */
char *schema_declaration(const struct table_schema *table);
/* The reference for all tables, in Markdown. */
void schema_print(FILE *out);
