#pragma once

#include "analyze/world.h"
#include "lib/base/error.h"

/* Writes the plain core and a sysroot into a new or empty directory, and says how to open them. */
struct error *extract(struct world *world, struct input *input, const char *directory);
