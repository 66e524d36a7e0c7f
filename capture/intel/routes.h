/* The two ways to an Intel GPU's threads. Each runs in a worker, and fills tiles. */
#pragma once

#include "capture/intel/worker.h"

#define DEBUGGING_VARIABLE "ZET_ENABLE_PROGRAM_DEBUGGING"
#define KERNEL_ADVICE                                                                              \
	"before the program starts, write 1 to /sys/class/drm/card*/device/*enable_eudebug (xe) "  \
	"or /sys/class/drm/card*/prelim_enable_eu_debug (i915)"
#define LEFT_ALONE_ADVICE "allow more time with --gpu-timeout, or leave the GPU alone with --no-gpu"

void level_zero_route(struct work *work);
void gdb_oneapi_route(struct work *work);
