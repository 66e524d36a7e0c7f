#pragma once

#include "capture/intel/pages.h"

/*
 * Reads the memory that a tile's stacks and variables need, the most needed first. Nothing lists
 * it, so this unwinds and evaluates as panalyze will, and `global` keeps what that touches.
 */
void selection_read(struct tile *tile, struct pages *global);
