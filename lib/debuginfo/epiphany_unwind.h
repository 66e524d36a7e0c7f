/* What an Epiphany's call frame information lacks: epilogues, handlers and start-up code. */
#pragma once

#include "lib/debuginfo/cfi.h"

enum step epiphany_step(const struct trace *trace, struct frame *frame, struct frame *caller);
