/* The thread states of OpenMP's tool interface. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* As the standard names it, without "ompt_state_"; NULL for one that it does not define. */
const char *tool_state_name(uint64_t state);
bool tool_state_has_wait_id(uint64_t state);
