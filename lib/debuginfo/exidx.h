#pragma once

#include "lib/debuginfo/cfi.h"

/* As cfi_step, by the unwind tables of 32-bit ARM, which is all that its stripped libraries have.
 */
enum step exidx_step(const struct trace *trace, struct frame *frame, struct frame *caller);
