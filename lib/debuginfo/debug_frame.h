/* Interprets the .debug_frame of an architecture that libdw does not know, and refuses. */
#pragma once

#include "lib/debuginfo/frame_rule.h"

void debug_frame_rule(struct image *image, const struct arch *arch, uint64_t address,
		      struct frame_rule *rule);
