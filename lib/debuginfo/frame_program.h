/*
 * Interprets call frame instructions. libdw refuses those of GPUs and Epiphany, has wrong defaults
 * for x86-64, and allocates gigabytes for a large register number.
 */
#pragma once

#include "lib/debuginfo/frame_rule.h"

/* Leaves `rule` alone if the image has none that we understand. */
void frame_program_rule(struct image *image, const struct arch *arch, uint64_t address,
			struct frame_rule *rule);
