/* Fits a table to a terminal: shortens names, then wraps, then gives each column a line. */
#pragma once

#include "analyze/output/grid.h"

/* Appends the rows under a heading. With `brief`, a column that is all NULL is left out. */
void fitting_print(const struct grid *rows, const struct screen *screen, bool brief,
		   struct buffer *out);
