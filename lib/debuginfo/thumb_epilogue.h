/* Unwinds Thumb code that has no unwind table, as most of a stripped C library for ARM has none. */
#pragma once

#include "lib/debuginfo/cfi.h"

/* Follows the instructions from the frame's pc to a return, as epilogue.h does for x86-64. */
enum step thumb_epilogue_step(const struct trace *trace, const struct frame *frame,
			      struct frame *caller);
