/* Interprets a GPU's .debug_frame. libdw refuses its register numbers and its vendor operations. */
#pragma once

#include "lib/debuginfo/frame_rule.h"

void debug_frame_rule(struct image *image, const struct arch *arch, uint64_t address,
		      struct frame_rule *rule);
