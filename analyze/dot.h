/* Draws the merged call tree for Graphviz. */
#pragma once

#include "analyze/world.h"
#include "lib/base/error.h"

/* "-" is standard output. */
struct error *dot_write(struct world *world, const char *path);
