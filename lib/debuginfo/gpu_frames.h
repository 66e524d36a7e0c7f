/* A GPU's registers are many, and wide: an outer frame holds only those that its callee saved. */
#pragma once

#include "lib/debuginfo/cfi.h"
#include "lib/debuginfo/frame_rule.h"

/* Applies the rule for the context's frame, whose CFA is set. */
enum step gpu_frame_step(const struct context *context, const struct frame_rule *rule,
			 struct frame *caller);
