/*
 * Runs the tracer so that the end of pcap, even by SIGKILL, cannot catch it between interrupting a
 * wait and setting that wait to restart.
 *
 * The survivor is a thread in all but its ids: it shares our memory, descriptors and signal
 * handlers, but is a process with a group and a name of its own. It takes no signals but its
 * faults.
 */
#pragma once

#include "capture/linux/target.h"

/* Returns once `body` has, and the kernel has let go of all that it traced. */
struct error *survivor_run(const struct target *target, void (*body)(void *), void *argument);
/* For `body` to call once: from now on, it ends with pcap. Does nothing on another thread. */
void survivor_become_mortal(void);
