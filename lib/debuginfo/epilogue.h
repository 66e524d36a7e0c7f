/* Unwinds x86-64 code that has no unwind table, such as the assembly kernels of BLAS libraries. */
#pragma once

#include "lib/debuginfo/cfi.h"

/* Follows the function's instructions from the frame's pc to a return. */
enum step epilogue_step(const struct trace *trace, struct frame *frame, struct frame *caller);
