/* Reads a runtime whose layout we do not know through its own OMPD library. */
#pragma once

#include "capture/openmp/model.h"
#include "lib/base/error.h"

struct ompd_library;

/* Loads and runs the library, so `path` must come from the user, never from a core. */
struct error *ompd_open(const char *path, struct ompd_library **ret);
/* Call it after openmp_read. Sets the runtime's `status`, or else its `failure`. */
void ompd_read(const struct ompd_library *library, struct omp_runtime *runtime,
	       const struct device *host);
