/* Steps from a frame to its caller by DWARF call frame information. */
#pragma once

#include "lib/debuginfo/frame.h"

enum step {
	STEP_NO_RULE,
	STEP_TAKEN,
	STEP_OUTERMOST,
	STEP_UNREADABLE, /* a needed register or stack word is unknown */
};

/* Also sets the frame's CFA, unless that is known. `caller` comes with room for its registers, and
 * none known. */
enum step cfi_step(const struct trace *trace, struct frame *frame, struct frame *caller);
