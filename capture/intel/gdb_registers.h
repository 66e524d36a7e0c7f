/* Puts the registers that gdb-oneapi lists one by one back into the driver's sets. */
#pragma once

#include "capture/gpu/mi.h"
#include "lib/debuginfo/intel.h"

struct register_place {
	uint32_t set; /* 0 for a register that gdb makes up */
	uint32_t index;
};

typedef ARRAY(struct register_place) register_places; /* by gdb's number */

/* These take the results of -data-list-register-names, and of -values in the format r; or NULL. */
void gdb_place_registers(const struct mi_value *results, register_places *out);
/* Adds only whole sets. False if any is left out. */
bool gdb_read_registers(const struct mi_value *results, const register_places *places,
			struct thread *thread, struct arena *arena);
