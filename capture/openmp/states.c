#include "capture/openmp/states.h"

#include "lib/base/alloc.h"

#define FIRST_MUTEX_STATE 0x40
#define FIRST_TARGET_STATE 0x80

const char *tool_state_name(uint64_t state)
{
	static const char *const names[] = {
		[0x00] = "work_serial",
		[0x01] = "work_parallel",
		[0x02] = "work_reduction",
		[0x10] = "wait_barrier",
		[0x11] = "wait_barrier_implicit_parallel",
		[0x12] = "wait_barrier_implicit_workshare",
		[0x13] = "wait_barrier_implicit",
		[0x14] = "wait_barrier_explicit",
		[0x15] = "wait_barrier_implementation",
		[0x16] = "wait_barrier_teams",
		[0x20] = "wait_taskwait",
		[0x21] = "wait_taskgroup",
		[FIRST_MUTEX_STATE] = "wait_mutex",
		[0x41] = "wait_lock",
		[0x42] = "wait_critical",
		[0x43] = "wait_atomic",
		[0x44] = "wait_ordered",
		[FIRST_TARGET_STATE] = "wait_target",
		[0x81] = "wait_target_map",
		[0x82] = "wait_target_update",
		[0x100] = "idle",
		[0x101] = "overhead",
	};

	return state < COUNT_OF(names) ? names[state] : NULL;
}

bool tool_state_has_wait_id(uint64_t state)
{
	return state >= FIRST_MUTEX_STATE && state < FIRST_TARGET_STATE;
}
