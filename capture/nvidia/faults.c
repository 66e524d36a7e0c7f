#include "capture/nvidia/faults.h"

#include "lib/base/map.h"

#define TRAP "Trace/breakpoint trap"

/* A warp that has an error pc, and no lane with an exception, has the one of its SM. */
static void finish_warp(struct thread *thread, const char *sm_fault)
{
	array_each(lane, &thread->lanes) {
		thread->fault = thread->fault ?: lane->fault;
		if (lane->active && lane->own->pc && !thread->pc.known)
			thread->pc = known(lane->own->pc);
	}
	if (thread->fault || !thread->fault_pc.known)
		return;
	thread->fault = sm_fault;
	array_each(lane, &thread->lanes)
		lane->fault = lane->active ? sm_fault : NULL;
}

/* As from __brkpt. Like cuda-gdb, we blame it only if the device has no exception. */
static void blame_traps(struct device *device)
{
	array_each(thread, &device->threads) {
		thread->fault = thread->state ? TRAP : NULL;
		array_each(lane, &thread->lanes)
			lane->fault = lane->active ? thread->fault : NULL;
	}
}

void cuda_place_faults(struct device *device, const sm_fault_list *faults)
{
	struct map of_sm = { 0 }, claimed = { 0 };

	array_each(fault, faults)
		map_put(&of_sm, fault->unit.value, (void *)fault->name);
	array_each(thread, &device->threads) {
		finish_warp(thread, map_get(&of_sm, thread->unit.value));
		if (thread->fault)
			map_put(&claimed, thread->unit.value, thread);
	}
	array_each(fault, faults)
		if (!map_get(&claimed, fault->unit.value))
			array_push(&device->faults, *fault);
	if (!claimed.count && !device->faults.count)
		blame_traps(device);
	map_free(&of_sm, NULL);
	map_free(&claimed, NULL);
}
