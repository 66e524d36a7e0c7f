/* Waits in an OpenMP runtime: what its structures say, checked and completed by the stack. */
#include "analyze/outlines.h"
#include "analyze/waits/waits.h"
#include "capture/openmp/libgomp.h"
#include "capture/openmp/libomp.h"
#include "lib/base/text.h"
#include "lib/code/lock_calls.h"

/* libomp's two kinds of lock that lie in the program's own word, with their owner. */
enum { SPIN_LOCK_TAG = 3, FUTEX_LOCK_TAG = 5 };

/* A body that ends with a jump into the runtime leaves only the runtime's call of that body. */
static bool body_has_jumped(const struct wait *wait)
{
	for (const struct frame *frame = wait->excursion.first; frame != wait->excursion.end;
	     frame++) {
		const struct callee callee = frame_callee(wait->actor->program, frame);

		if (callee.indirect && frame_runtime(wait->actor, frame))
			return true;
	}
	return false;
}

static bool entered_at_barrier(const struct wait *wait)
{
	static const char *const parts[] = { "barrier", "_end", "reduce", "_copy" };
	const char *name = wait->excursion.entry;

	for (size_t i = 0; name && i < COUNT_OF(parts); i++)
		if (strstr(name, parts[i]))
			return true;
	return !name || opens_region(name);
}

/* All of libgomp's waiters sleep on one word, whichever barrier they are at. */
static enum omp_wait barrier_by_stack(const struct wait *wait)
{
	const char *name = wait->excursion.entry;

	if (body_has_jumped(wait) || (!name && wait->excursion.jumped) ||
	    (name && !opens_region(name) && !text_equal(name, "GOMP_parallel_end")))
		return OMP_INNER_BARRIER;
	return wait->actor->trace.broken ? OMP_BARRIER : OMP_FINAL_BARRIER;
}

static void describe_barrier(struct wait *wait)
{
	static const char *const objects[] = { [OMP_INNER_BARRIER] = "within region",
					       [OMP_REDUCTION_BARRIER] = "reduction",
					       [OMP_FINAL_BARRIER] = "end of region" };
	const struct omp_region *region = wait->omp->region;

	if (wait->omp_wait == OMP_BARRIER && wait->omp->runtime->reader == &libgomp_reader)
		wait->omp_wait = barrier_by_stack(wait);
	wait->object = region->barrier_awaits_tasks ? "tasks" : objects[wait->omp_wait];
}

/* libomp does not keep the address of the program's lock, but the program may. */
static uint64_t lock_argument(const struct wait *wait)
{
	const char *name = wait->excursion.entry;
	const struct lock_call *call = lock_call_named(name);

	if (!text_starts_with(name, "omp_set_") && (!call || call->fixed_lock))
		return 0;
	if (wait->excursion.jumped)
		return wait->excursion.jump
			       ? wait->excursion.jump->arguments[call ? call->argument : 0].value
			       : 0;
	return frame_call_argument(wait->actor->program, wait->excursion.caller,
				   call ? call->argument : 0)
		.value;
}

/* Failing the argument, the program will give the same lock up again further on. */
static uint64_t program_lock(const struct inquiry *inquiry, const struct wait *wait,
			     const struct omp_thread *thread)
{
	uint64_t lock = lock_argument(wait),
		 inner = wait->kind == WAIT_LOCK ? libomp_inner_lock(thread->runtime, lock) : 0;
	AUTO_ARRAY address_list named = { 0 };

	if (lock && (!inner || inner == thread->inner_lock))
		return lock;
	array_each(frame, &wait->actor->trace.frames)
		if (frame >= wait->excursion.end &&
		    frame_layer(wait->actor, frame) == LAYER_PROGRAM)
			frame_named_locks(inquiry->locks, frame, &named);
	array_each(other, &named)
		if (libomp_inner_lock(thread->runtime, *other) == thread->inner_lock)
			return *other;
	return 0;
}

static const struct omp_thread *tagged_owner(const struct omp_runtime *runtime, uint64_t lock)
{
	uint32_t word = lock % 4 ? 0 : omp_int(runtime, lock);
	uint32_t number = (word & 0xff) == SPIN_LOCK_TAG    ? word >> 8
			  : (word & 0xff) == FUTEX_LOCK_TAG ? word >> 9
							    : 0;

	return number ? libomp_thread_numbered(runtime, number - 1) : NULL;
}

/* KMP_LOCK_KIND, or a hint, chooses a lock that leaves no mark on its waiter. */
static const struct omp_thread *find_tagged_lock(struct wait *wait,
						 const struct omp_runtime *runtime)
{
	if ((wait->address = lock_argument(wait)))
		return tagged_owner(runtime, wait->address);
	for (const struct frame *frame = wait->excursion.first;
	     frame != wait->excursion.end && !tagged_owner(runtime, wait->address); frame++)
		for (uint64_t i = 0; i < GENERAL_REGISTERS && !tagged_owner(runtime, wait->address);
		     i++)
			wait->address = frame_register(frame, i).known ? frame->registers[i] : 0;
	return tagged_owner(runtime, wait->address);
}

/* libgomp's lock is 1, or -1 once someone sleeps on it. A jump to the function leaves no name. */
static bool waits_on_libgomp_lock(const struct wait *wait, const struct omp_thread *thread)
{
	const struct omp_runtime *runtime = thread->runtime;
	const struct blockage *blockage = &wait->blockage;
	const char *entry = wait->excursion.entry;

	uint64_t team = thread->region ? thread->region->team : 0;
	bool is_own = (team && blockage->word - team < GOMP_TEAM_IMPLICIT_TASKS) ||
		      (!runtime->is_linked_in &&
		       range_has(runtime->module->module.range, blockage->word));

	if (!blockage->word || is_own || (blockage->value != 1 && blockage->value != UINT32_MAX))
		return false;
	if (entry && !opens_region(entry))
		return text_starts_with(entry, "GOMP_critical") ||
		       (text_starts_with(entry, "omp_set_") && strstr(entry, "_lock"));
	return (wait->excursion.caller && !entry) || body_has_jumped(wait);
}

/* The thread must be seen to wait, not just to pass by. Returns the owner, if that is recorded. */
static const struct omp_thread *classify_lock(struct wait *wait, const struct omp_thread *thread)
{
	const struct omp_runtime *runtime = thread->runtime;
	bool is_critical =
		wait_passes_through(wait, "critical") && !wait_passes_through(wait, "end_critical");
	bool pauses = wait->blockage.word || wait_passes_through(wait, "sched_yield"),
	     waits = false;
	const struct omp_thread *owner = thread->lock_owner;

	if (runtime->reader == &libgomp_reader && runtime->layout) {
		waits = waits_on_libgomp_lock(wait, thread);
		wait->address = wait->blockage.word;
	} else if (is_critical || wait_passes_through(wait, "_set_lock") ||
		   wait_passes_through(wait, "_set_nest_lock")) {
		owner = runtime->layout ? find_tagged_lock(wait, runtime) : NULL;
		waits = runtime->layout ? owner && (owner != thread || pauses) : pauses;
	}
	if (!waits)
		wait->address = 0;
	wait->omp_wait = !waits ? OMP_NO_WAIT : is_critical ? OMP_CRITICAL : OMP_LOCK;
	return waits ? owner : NULL;
}

/* These leave no mark in libomp, and nothing does in a runtime of unknown layout. */
static enum omp_wait wait_by_name(const struct wait *wait, const struct omp_thread *thread)
{
	const struct omp_runtime *runtime = thread->runtime;

	if (runtime->reader == &libgomp_reader && runtime->layout)
		return OMP_NO_WAIT;
	if (wait_passes_through(wait, "__kmpc_ordered") ||
	    wait_passes_through(wait, "GOMP_ordered_start") ||
	    wait_passes_through(wait, "doacross_wait"))
		return OMP_ORDERED;
	if (wait_passes_through(wait, "_wait_deps") ||
	    wait_passes_through(wait, runtime->layout ? "taskwait_dep" : "taskwait"))
		return OMP_TASKWAIT;
	return !runtime->layout && thread->region && wait_passes_through(wait, "barrier")
		       ? OMP_BARRIER
		       : OMP_NO_WAIT;
}

/* The marks of libomp's waits outlive them, in words that the thread has not used again. */
static enum omp_wait confirm(const struct wait *wait, enum omp_wait marked)
{
	if (omp_wait_is_barrier(marked))
		return entered_at_barrier(wait) ? marked : OMP_NO_WAIT;
	if (marked == OMP_TASKWAIT &&
	    (wait_passes_through(wait, "taskgroup") || wait_passes_through(wait, "taskloop")))
		return OMP_TASKGROUP;
	if (marked == OMP_TASKWAIT && wait_passes_through(wait, "taskyield"))
		return OMP_NO_WAIT;
	if (marked == OMP_LOCK && (wait_passes_through(wait, "__kmpc_atomic") ||
				   wait_passes_through(wait, "GOMP_atomic")))
		return OMP_ATOMIC;
	return marked == OMP_LOCK && wait_passes_through(wait, "critical") ? OMP_CRITICAL : marked;
}

/* Its lock lies in the runtime. clang instead gives it an empty name, like any other. */
static bool is_unnamed_critical(const struct wait *wait, const struct omp_runtime *runtime)
{
	if (!wait->address)
		return wait_passes_through(wait, "GOMP_critical_start");
	return runtime->is_linked_in ? wait->address == runtime->unnamed_critical
				     : range_has(runtime->module->module.range, wait->address);
}

void classify_openmp(const struct inquiry *inquiry, const struct omp_thread *thread)
{
	static const enum wait_kind kinds[] = {
		[OMP_IDLE] = WAIT_IDLE,		[OMP_BARRIER... OMP_FINAL_BARRIER] = WAIT_BARRIER,
		[OMP_TASKWAIT] = WAIT_TASKWAIT, [OMP_TASKGROUP] = WAIT_TASKGROUP,
		[OMP_LOCK] = WAIT_LOCK,		[OMP_CRITICAL] = WAIT_CRITICAL,
		[OMP_ATOMIC] = WAIT_ATOMIC,	[OMP_ORDERED] = WAIT_ORDERED,
	};
	struct wait *wait = wait_of(inquiry, thread->thread);
	const struct omp_thread *owner = thread->lock_owner;

	if (wait->kind || wait_runtime(wait) != thread->runtime)
		return;
	wait->omp_wait = confirm(wait, thread->wait);
	wait->address = thread->wait_address;
	if (!thread->wait) {
		owner = classify_lock(wait, thread);
		wait->omp_wait = wait->omp_wait ?: wait_by_name(wait, thread);
	}
	wait->kind = kinds[wait->omp_wait];
	if (!wait->kind) {
		wait->address = 0;
		return;
	}
	if (thread->inner_lock && !wait->address)
		wait->address = program_lock(inquiry, wait, thread);
	wait->omp = thread;
	wait->owner = owner ? wait_of(inquiry, owner->thread)->actor : NULL;
	wait->unnamed = wait->kind == WAIT_CRITICAL && is_unnamed_critical(wait, thread->runtime);
	if (wait->kind == WAIT_BARRIER)
		describe_barrier(wait);
}
