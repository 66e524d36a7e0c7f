#pragma once

#include "capture/linux/target.h"

/* Adds the process's ids, command, environment and open files. Call it while that is stopped. */
void process_read(const struct target *target, struct snapshot *snapshot);
/* Adds what is known of this machine. */
void machine_read(struct snapshot *snapshot);
