/* What libomp's threads wait for. Without OMP_DEBUG it records no state, but its waits leave marks.
 */
#include "capture/openmp/libomp.h"

enum {
	/* From a thread's pointer to its current task. */
	SPIN_FLAG_BEFORE = 48,
	TASK_TEAM_BEFORE = 8,
	BARRIERS_AFTER = 32,
	/* From its barriers. */
	BARRIER_SIZE = 192,
	BARRIER_ARRIVALS = 64,
	NEXT_LOCK_WAITER = 576,
	ARRIVAL_STEP = 4, /* lower bits say that someone sleeps on the counter */

	LOCK_HEAD = 20,
	LOCK_OWNER = 32,
	LOCK_ENTRY_SIZE = 16,
	MOST_LOCK_TABLES = 32,

	/* The runtime's frames above a wait fit in this. */
	TOP_WORDS = 192,
};

static const enum omp_wait barrier_kinds[] = { OMP_INNER_BARRIER, OMP_FINAL_BARRIER,
					       OMP_REDUCTION_BARRIER };

/* A thread's registers, then the top of its stack. */
struct top {
	uint64_t words[GENERAL_REGISTERS + TOP_WORDS];
	size_t count;
};

static void read_top(const struct omp_thread *thread, struct top *top)
{
	const struct tracker *tracker = &thread->blockage.tracker;

	memcpy(top->words, tracker->registers, sizeof(tracker->registers));
	top->count =
		GENERAL_REGISTERS + program_read(thread->runtime->openmp->program,
						 round_down(tracker->registers[RSP], 8),
						 top->words + GENERAL_REGISTERS, TOP_WORDS * 8UL) /
					    8;
}

static uint64_t barriers_of(const struct omp_runtime *runtime, uint64_t record)
{
	return record + round_up(kmp_offset(runtime, KMP_CURRENT_TASK) + BARRIERS_AFTER, 64);
}

static bool is_writable(const struct omp_runtime *runtime, uint64_t address)
{
	const struct mapping *mapping =
		range_find(&runtime->openmp->program->space->mappings, address);

	return mapping && mapping->flags & MAPPING_WRITE;
}

static uint64_t counter(const struct omp_runtime *runtime, uint64_t address)
{
	return round_down(omp_word(runtime, address), ARRIVAL_STEP);
}

/*
 * Threads arrive along a tree. One that still waits for a branch has not counted itself yet, but
 * has the branch's counter on its stack, followed by the value that only this barrier gives it.
 */
static bool has_arrived(const struct omp_thread *thread, const struct top *top, size_t kind)
{
	const struct omp_runtime *runtime = thread->runtime;
	uint64_t offset = barriers_of(runtime, 0) + kind * BARRIER_SIZE + BARRIER_ARRIVALS;
	uint64_t next = counter(runtime, thread->region->team + KMP_TEAM_ARRIVALS + 64 * kind) +
			ARRIVAL_STEP;

	if (thread->thread_number && counter(runtime, thread->address + offset) == next)
		return true;
	for (size_t i = GENERAL_REGISTERS; i + 1 < top->count; i++) {
		const struct omp_thread *branch =
			top->words[i + 1] == next
				? map_get(&runtime->threads, top->words[i] - offset)
				: NULL;

		if (branch && branch != thread && counter(runtime, top->words[i]) != next &&
		    branch->thread_number < thread->region->team_size)
			return true;
	}
	return false;
}

/* Once all have arrived, workers wait to be let go, and the leader for the last task to end. */
static bool awaits_release(const struct omp_thread *thread, const struct top *top)
{
	const struct omp_runtime *runtime = thread->runtime;
	uint64_t barriers = barriers_of(runtime, thread->address);
	uint64_t task_team =
		omp_word(runtime, thread->address + kmp_offset(runtime, KMP_CURRENT_TASK) -
					  TASK_TEAM_BEFORE);

	for (size_t i = GENERAL_REGISTERS; i + 1 < top->count; i++) {
		uint64_t word = top->words[i], within = word - barriers;

		if (thread->thread_number
			    ? within < COUNT_OF(barrier_kinds) * BARRIER_SIZE &&
				      within % BARRIER_SIZE < BARRIER_ARRIVALS &&
				      top->words[i + 1] == ARRIVAL_STEP && !counter(runtime, word)
			    : task_team && (word == task_team + 128 || word == task_team + 192) &&
				      !(uint32_t)top->words[i + 1] && omp_int(runtime, word))
			return true;
	}
	return false;
}

static bool is_spinning_for_lock(const struct omp_thread *thread)
{
	return omp_int(thread->runtime, thread->address +
						kmp_offset(thread->runtime, KMP_CURRENT_TASK) -
						SPIN_FLAG_BEFORE);
}

/* A queuing lock points to itself, and lists its waiters by their global numbers plus one. */
static void mark_waiters(const struct omp_runtime *runtime, uint64_t lock)
{
	if (lock % 64 || !is_writable(runtime, lock) || omp_word(runtime, lock) != lock)
		return;
	for (struct omp_thread *waiter =
		     libomp_thread_numbered(runtime, omp_int(runtime, lock + LOCK_HEAD) - 1);
	     waiter && !waiter->inner_lock && is_spinning_for_lock(waiter);
	     waiter = libomp_thread_numbered(
		     runtime,
		     omp_int(runtime, barriers_of(runtime, waiter->address) + NEXT_LOCK_WAITER) -
			     1))
		waiter->inner_lock = lock;
}

static uint64_t indexed_lock(const struct omp_runtime *runtime, uint64_t index)
{
	uint64_t table = ((const struct libomp *)runtime->layout)->lock_table;

	for (int i = 0; table && i < MOST_LOCK_TABLES; i++) {
		uint64_t room = (uint64_t)omp_int(runtime, table + 8) * KMP_LOCKS_IN_A_ROW;

		if (index < room) {
			uint64_t row = omp_word(runtime, omp_word(runtime, table) +
								 8 * (index / KMP_LOCKS_IN_A_ROW));

			return row ? omp_word(runtime,
					      row + index % KMP_LOCKS_IN_A_ROW * LOCK_ENTRY_SIZE)
				   : 0;
		}
		index -= room;
		table = omp_word(runtime, table + 16);
	}
	return 0;
}

uint64_t libomp_inner_lock(const struct omp_runtime *runtime, uint64_t address)
{
	struct maybe word = omp_variable(runtime, address, 4); /* twice an index */

	return word.known && word.value % 2 == 0 ? indexed_lock(runtime, word.value / 2) : 0;
}

/*
 * So that a snapshot without the heap has the table's first row, with most programs' locks, and the
 * program's own word for the awaited one, whose address is somewhere among the waiter's.
 */
static void touch_locks(const struct omp_runtime *runtime, const struct top *top)
{
	for (size_t i = 0; i < top->count; i++)
		if (top->words[i] % 4 == 0 && is_writable(runtime, top->words[i]))
			omp_int(runtime, top->words[i]);
	for (uint64_t index = 0; index < KMP_LOCKS_IN_A_ROW; index += 4 * KIB / LOCK_ENTRY_SIZE - 1)
		indexed_lock(runtime, index);
}

/*
 * A critical's variable points to an entry, which points to the lock. An omp_lock_t is not sought:
 * it holds a small index, which any integer may equal.
 */
static void find_critical(struct omp_thread *thread, const struct top *top)
{
	const struct omp_runtime *runtime = thread->runtime;

	for (size_t i = 0; i < top->count && !thread->wait_address; i++) {
		uint64_t address = top->words[i];
		bool usable = address % 4 == 0 && is_writable(runtime, address) &&
			      range_find(&runtime->openmp->program->space->modules, address);
		uint64_t entry = usable ? omp_word(runtime, address) : 0;

		if (entry != thread->inner_lock && is_writable(runtime, entry) &&
		    omp_word(runtime, entry) == thread->inner_lock) {
			thread->wait = OMP_CRITICAL;
			thread->wait_address = address;
		}
	}
}

static void read_lock_wait(struct omp_thread *thread, const struct top *top)
{
	const struct omp_runtime *runtime = thread->runtime;

	if (!is_spinning_for_lock(thread))
		return;
	for (size_t i = 0; i < top->count && !thread->inner_lock; i++)
		mark_waiters(runtime, top->words[i]);
	if (!thread->inner_lock)
		return;
	thread->wait = OMP_LOCK;
	thread->lock_owner = libomp_thread_numbered(
		runtime, omp_int(runtime, thread->inner_lock + LOCK_OWNER) - 1);
	find_critical(thread, top);
	touch_locks(runtime, top);
}

static void read_wait(struct omp_thread *thread)
{
	const struct omp_runtime *runtime = thread->runtime;
	const struct omp_region *region = thread->region;
	uint64_t task = kmp_current_task(thread);
	struct top top;

	read_top(thread, &top);
	read_lock_wait(thread, &top);
	if (thread->wait || !region)
		return;
	if ((int32_t)omp_int(runtime, task + KMP_TASK_WAITER) > 0) { /* also set by taskyield */
		uint64_t group = omp_word(runtime, task + KMP_TASK_GROUP);

		if (omp_int(runtime, task + KMP_TASK_OPEN_CHILDREN) ||
		    (group && omp_int(runtime, group)))
			thread->wait = OMP_TASKWAIT;
		return;
	}
	/* A thread at a barrier may be running a task. */
	if (region->team_size == 1 ||
	    task != omp_word(runtime, region->team + KMP_TEAM_IMPLICIT_TASKS) +
			    (uint64_t)thread->thread_number * KMP_TASK_SIZE)
		return;
	for (size_t kind = 0; kind < COUNT_OF(barrier_kinds) && !thread->wait; kind++) {
		if (has_arrived(thread, &top, kind)) {
			thread->wait = barrier_kinds[kind];
			thread->wait_address = region->team + KMP_TEAM_ARRIVALS + 64 * kind;
		}
	}
	if (!thread->wait && awaits_release(thread, &top))
		thread->wait = OMP_BARRIER;
}

/* Workers also wait to be let go at a region's start, and while the first are already moving on. */
static void settle_release_waits(struct omp_region *region)
{
	const struct omp_runtime *runtime = region->runtime;
	uint64_t implicit = omp_word(runtime, region->team + KMP_TEAM_IMPLICIT_TASKS);
	bool arriving = false, has_tasks = false, waiting = false;

	for (uint32_t i = 0; i < region->team_size; i++) {
		const struct omp_thread *member = region->members[i];

		if (!member || member->region != region)
			continue;
		waiting |= member->wait == OMP_BARRIER;
		arriving |= omp_wait_is_barrier(member->wait) && member->wait != OMP_BARRIER;
		has_tasks |= kmp_current_task(member) != implicit + (uint64_t)i * KMP_TASK_SIZE ||
			     (!i && member->wait == OMP_BARRIER);
	}
	region->barrier_awaits_tasks = waiting && has_tasks && !arriving;
	for (uint32_t i = 0; i < region->team_size && !region->barrier_awaits_tasks; i++)
		if (region->members[i] && region->members[i]->region == region &&
		    region->members[i]->wait == OMP_BARRIER)
			region->members[i]->wait = OMP_NO_WAIT;
}

static void note_queue(struct omp_region *region, uint64_t queue)
{
	omp_note_progress(region, queue + KMP_QUEUE_HEAD, KMP_QUEUE_COUNT + 4 - KMP_QUEUE_HEAD);
}

static void read_progress(struct omp_region *region)
{
	for (size_t kind = 0; kind < COUNT_OF(barrier_kinds); kind++)
		omp_note_progress(region, region->team + KMP_TEAM_ARRIVALS + 64 * kind, 8);
	for (uint32_t i = 0; i < region->team_size; i++)
		if (region->members[i])
			region->fingerprint = hash_number(region->fingerprint,
							  kmp_current_task(region->members[i]) +
								  region->members[i]->wait);
	libomp_each_queue(region, note_queue);
}

void libomp_read_waits(struct omp_runtime *runtime)
{
	omp_each(thread, &runtime->openmp->threads, runtime)
		if (!thread->wait)
			read_wait(thread);
	omp_each(region, &runtime->openmp->regions, runtime) {
		if (region->team_size > 1) {
			settle_release_waits(region);
			read_progress(region);
		}
	}
}
