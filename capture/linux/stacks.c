#include "capture/linux/stacks.h"

#include "capture/linux/loan.h"
#include "lib/base/text.h"

#include <unistd.h>

/* Of a stack with no known top, such as a coroutine's in the heap. */
#define UNPROVEN_STACK_LIMIT (16 * MIB)

static struct range above(const struct region *region, uint64_t sp, uint64_t limit)
{
	uint64_t start = round_down(sp - CPU_RED_ZONE, (uint64_t)getpagesize());

	return range_overlap(region->mapping.range,
			     (struct range){ start, start + MIN(limit, UINT64_MAX - start) });
}

static void add_stacks(range_list *wanted, const struct regions *regions,
		       const struct cpu_state *state, uint64_t sp)
{
	const struct region *current = range_find(&regions->list, sp);
	const struct region *own = proven_stack(regions, state, cpu_thread_pointer(state));
	bool proven = proven_stack(regions, state, sp);

	if (current && !proven)
		array_push(wanted, above(current, sp, UNPROVEN_STACK_LIMIT));
	/* All of it: a signal handler's or coroutine's stack may be cut from the upper part. */
	if (own)
		array_push(wanted, own->mapping.range);
}

void stacks_find(const struct tracer *tracer, const struct regions *regions,
		 const struct device *host, range_list *wanted)
{
	array_each(region, &regions->list)
		if (text_equal(region->mapping.path, "[stack]"))
			array_push(wanted, region->mapping.range);
	array_each(tracee, &tracer->tracees)
		if (tracee->stage == TRACEE_STOPPED)
			add_stacks(wanted, regions, &tracee->found, cpu_sp(&tracee->found));
	array_each(thread, &host->threads)
		if (thread->sp.known)
			add_stacks(wanted, regions, &(struct cpu_state){ 0 }, thread->sp.value);
}
