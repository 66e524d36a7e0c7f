#pragma once

#include "capture/linux/target.h"

/* Adds the process's ids, program and auxiliary vector. */
void process_identify(const struct target *target, struct snapshot *snapshot);
/* Adds those, and its command, environment and open files.  */
void process_read(const struct target *target, struct snapshot *snapshot);
/* Adds what is known of this machine. */
void machine_read(struct snapshot *snapshot);
