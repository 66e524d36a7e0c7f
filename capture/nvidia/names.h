/* The driver's codes, in words. NULL for one that we do not know. */
#pragma once

#include <stdint.h>

/* As cuda-gdb names it. */
const char *cuda_exception_name(uint32_t code);
const char *cuda_grid_status(uint32_t code);
const char *cuda_lane_state(uint32_t code);
