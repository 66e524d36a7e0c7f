/* Prints results as a table, CSV or JSON. Rows stream. */
#pragma once

#include "analyze/cell.h"
#include "lib/base/error.h"

enum format { FORMAT_TABLE, FORMAT_CSV, FORMAT_JSON };

struct printed_column {
	const char *name;
	enum { HEX_NEVER, HEX_ALWAYS, HEX_IF_POINTER } hex;
	size_t width;
	bool numeric;
};

/* One line of one cell of a table. */
struct fragment {
	size_t start, size, width;
	bool ends_cell;
};

struct printer {
	enum format format;
	bool skip_empty; /* leave out even the heading of a result without rows */
	const struct world *world;
	struct buffer *into; /* in place of standard output; or NULL */
	ARRAY(struct printed_column) columns;
	uint64_t rows, results, objects;
	bool heading_printed;
	struct buffer out, held; /* a table holds rows back, to learn its widths */
	ARRAY(struct fragment) fragments;
	int failure; /* an errno */
};

void printer_begin(struct printer *printer, sqlite3_stmt *statement);
/* False once the output has failed. */
bool printer_row(struct printer *printer, sqlite3_stmt *statement);
void printer_end(struct printer *printer);
/* Unless `complete`, JSON stays unclosed, so that nobody takes a part for the whole. */
struct error *printer_finish(struct printer *printer, bool complete);
