#pragma once

#include "lib/debuginfo/frame.h"

/* An 8 MiB stack holds at most half as many. */
#define FRAME_LIMIT (1 << 20)

void trace_unwind(struct trace *trace, struct program *program, const struct thread *thread);
/* Fills in the innermost frame, which comes with room for its registers. */
void frame_from_registers(struct frame *frame, const struct program *program,
			  const struct thread *thread);
