/* How much more a process may use before it meets a limit of the machine or of its cgroups. */
#pragma once

#include "lib/snapshot/snapshot.h"

struct headroom {
	uint64_t memory; /* bytes */
	uint64_t tasks;
	bool complete; /* false if some limits are out of sight */
};

struct headroom headroom_of(int process_directory);
/* For snapshots that lie in memory. Filling it would bring the OOM killer down on the target. */
uint64_t headroom_for_output(void);
