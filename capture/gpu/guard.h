/* The process that starts a tool and sees to it that the target runs on; see tool.h. */
#pragma once

#include "capture/gpu/tool.h"

/* How long a late tool gets before SIGTERM, and then before SIGKILL. */
uint64_t guard_grace(uint64_t deadline);

/* The guard sends two ints: the errno of the start, and then one of these. */
enum guard_verdict { GUARD_LEFT, GUARD_CRASHED, GUARD_TERMINATED, GUARD_KILLED };

/*
 * The first three are the tool's standard streams. A byte from pcap on the socket for reports asks
 * for SIGTERM soon. When that socket ends, the guard takes over reading the tool's output.
 */
enum { GUARD_REPORTS = 3, GUARD_OUTPUT, GUARD_DESCRIPTORS };

/* Call it in a new child. */
_Noreturn void guard_run(const struct tool_command *command, const int fds[GUARD_DESCRIPTORS]);
