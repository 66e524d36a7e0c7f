#pragma once

#include "lib/debuginfo/frame.h"

/* An 8 MiB stack holds at most half as many. */
#define FRAME_LIMIT (1 << 20)

void trace_unwind(struct trace *trace, struct program *program, const struct thread *thread);
