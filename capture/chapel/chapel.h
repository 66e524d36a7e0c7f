#pragma once

#include "capture/linux/target.h"

/*
 * Adds the VisualDebug log that the process had open, up to where it had been written at the stop.
 * The process need not be held. When `saving` to a file, a log of over `room` bytes is left out.
 */
void chapel_capture(const struct target *target, bool saving, uint64_t room,
		    struct snapshot *snapshot);
