/* Finds the way to a chip. */
#pragma once

#include "capture/epiphany/chip.h"
#include "capture/epiphany/options.h"
#include "capture/linux/target.h"

/* The node that the process has open for writing; or NULL. */
const struct open_file *route_node_of(const struct snapshot *snapshot);

/* `target` is NULL without a process. Close the chip even if this fails. */
struct error *route_open(const struct epiphany_options *options, const struct target *target,
			 const struct snapshot *snapshot, struct chip **ret);
