/* Rows of escaped text, held back until they can be printed in columns. */
#pragma once

#include "analyze/output/screen.h"
#include "lib/base/array.h"

#define GRID_GAP 2

struct printed_column {
	const char *name;
	enum { HEX_NEVER, HEX_ALWAYS, HEX_IF_POINTER } hex;
	size_t width;
	bool numeric;
	bool verbatim; /* it holds the target's data, in which nothing is a name to shorten */
};

/* One line of one cell. */
struct fragment {
	size_t start, size, width;
	bool ends_cell, is_null;
};

struct grid {
	ARRAY(struct printed_column) columns;
	ARRAY(struct fragment) fragments;
	struct buffer text;
};

/* Appends its rows. With `has_heading`, a rule follows the first. */
void grid_print(const struct grid *grid, bool has_heading, const struct screen *screen,
		struct buffer *out);
void grid_free(struct grid *grid);
