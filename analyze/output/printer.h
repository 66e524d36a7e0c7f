/* Prints results as a table, CSV or JSON. Rows stream. */
#pragma once

#include "analyze/cell.h"
#include "analyze/output/grid.h"
#include "lib/base/error.h"

enum format { FORMAT_TABLE, FORMAT_CSV, FORMAT_JSON, FORMATS };

extern const char *const format_names[FORMATS];
struct error *format_parse(const char *name, enum format *ret);

struct printer {
	enum format format;
	const struct world *world;
	struct screen screen; /* that tables must fit */
	bool brief;	      /* leave out results without rows, and on a screen, empty columns */
	bool repeats_top;     /* if a table has pushed that off the screen */
	bool without_heading;
	uint64_t most_rows;  /* of each result; or 0 */
	struct buffer *into; /* instead of standard output; or NULL */
	/* The rest starts as zero. */
	struct grid grid; /* a table holds rows back, to learn its widths */
	uint64_t rows, results, objects, lines;
	bool heading_printed;
	struct buffer out, top;
	int failure; /* an errno */
};

void printer_begin(struct printer *printer, sqlite3_stmt *statement);
/* False once the output has failed, or is full. */
bool printer_row(struct printer *printer, sqlite3_stmt *statement);
void printer_end(struct printer *printer, bool complete);
/* Unless `complete`, JSON stays unclosed, so that nobody takes a part for the whole. */
struct error *printer_finish(struct printer *printer, bool complete);
/* To standard output. Returns an errno, or 0. */
int printer_write_out(const struct buffer *text);
