/* Reads a halted chip into the model. */
#pragma once

#include "capture/epiphany/chip.h"
#include "capture/epiphany/options.h"

struct reading {
	enum chip_extent extent;
	range_list code, dram; /* the first has local addresses; both are merged */
	uint64_t missed;       /* bytes of memory and registers */
};

/*
 * Adds a thread for each core, and all memory to the device's one space, at global addresses.
 * What was read before an error is kept.
 */
struct error *chip_read(struct chip *chip, struct reading *reading, struct snapshot *snapshot,
			struct device *device);
