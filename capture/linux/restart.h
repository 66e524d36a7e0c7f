/* Has a wait that a stop failed with EINTR start again. One file per architecture provides it. */
#pragma once

#include "capture/linux/tracer.h"

/* Once the thread is seized, and before it is asked to stop. */
void restart_prepare(struct tracee *tracee);
/* Whether the EINTR in `found` is certainly the stop's, and not that of a handler that has run. */
bool restart_is_safe(const struct tracee *tracee);
/* Changes `resumed`, and the thread. A signal that is handled still interrupts the wait. */
void restart_wait(struct tracee *tracee);
/* Just before the thread goes on. */
void restart_finish(struct tracee *tracee);
