/* Waits for a device. Ctrl-C cuts them short, so that it can be released and the host saved. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define INTERRUPTED "interrupted"

/* Between these, SIGINT, SIGTERM and SIGHUP are only noted, and Ctrl-Z waits. */
void interruptions_defer(void);
void interruptions_allow(void);
bool was_interrupted(void);
/* Raises the signal that was noted, if any. Outside the shell, that ends the program. */
void interruption_take_effect(void);

/* False after the deadline, which is by clock_now, or an interruption. */
bool may_wait(uint64_t deadline);
/* Likewise. `events` are as for poll. */
bool wait_until_ready(int fd, short events, uint64_t deadline);
/* For what must be seen to its end, such as releasing the device. */
bool wait_through_interruption(int fd, short events, uint64_t deadline);
