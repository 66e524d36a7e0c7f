#pragma once

#include "lib/debuginfo/frame.h"

/* An 8 MiB stack holds at most half as many. */
#define FRAME_LIMIT (1 << 20)
/* Of all of a process's stacks together, beyond the first few of each. Threads may claim one stack.
 */
#define SHALLOW_FRAMES 64
#define DEEP_FRAME_LIMIT (1 << 24)

/* A lane's stack is at most 512 KiB, and nearly always 1 KiB. */
#define DEVICE_FRAME_LIMIT 4096

/* The stack that a thread's active lanes share. */
void trace_unwind(struct trace *trace, struct program *program, const struct thread *thread);
/* That of a lane with state of its own. Saved registers go into `arena`. */
void trace_unwind_lane(struct trace *trace, struct program *program, const struct thread *thread,
		       const struct lane *lane, struct arena *arena);
/*
 * The frame that a fatal signal found, if its handler then raised it again; else the innermost. A
 * fault in the handler of some other signal is the crash itself.
 */
const struct frame *trace_scene(const struct trace *trace);
/* Fills in the innermost frame, which comes with room for its registers. */
void frame_from_registers(struct frame *frame, const struct program *program,
			  const struct thread *thread);
