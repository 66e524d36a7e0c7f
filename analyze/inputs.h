#pragma once

#include "analyze/needs.h"
#include "analyze/world.h"
#include "lib/base/error.h"

/* A core, or a folder of them. `failures` counts those that were reported and left out. */
struct error *inputs_add_path(struct world *world, const char *path, size_t *failures);
/* The process is free again when this returns. */
struct error *inputs_add_process(struct world *world, pid_t pid, struct sql_needs needs);
