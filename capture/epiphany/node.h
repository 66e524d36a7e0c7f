/* A chip through its device node, on the board itself. */
#pragma once

#include "capture/epiphany/chip.h"
#include "capture/epiphany/hdf.h"

/* `name` is `path` as the user knows it. Close the chip even if this fails. */
struct error *node_open(const char *path, const char *name, const struct platform *platform,
			struct chip **ret);
