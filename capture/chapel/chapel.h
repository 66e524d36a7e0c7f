#pragma once

#include "capture/linux/target.h"

/*
 * Finds the VisualDebug log that the process had open, whose locale is its rank if it has no other.
 * With `embed`, adds the log as far as it had been written at the stop, and returns that size. The
 * process need not be held any more.
 */
uint64_t chapel_capture(const struct target *target, bool embed, struct snapshot *snapshot);
