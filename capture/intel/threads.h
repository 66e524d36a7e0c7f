#pragma once

#include "capture/intel/pages.h"

/* From each thread's registers: its pc, fault, kernel, work-group, lanes and work-items. */
void threads_decode(struct tile *tile, struct pages *pages);
/* The kernel that a thread runs, or else the code that it is in; or NULL. It needs no GRF. */
const struct kernel_code *thread_code(struct tile *tile, const struct thread *thread);
