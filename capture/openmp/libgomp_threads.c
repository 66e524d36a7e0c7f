/* libgomp's teams, their threads, and what those wait for. */
#include "capture/openmp/libgomp.h"

/* The low bits of a barrier's generation. */
enum { AWAITS_TASKS = 2, CANCELLED = 4, GENERATION_STEP = 8 };

/* In a task group, before and after GCC 9 added reductions. */
static const uint16_t group_semaphores[] = { 44, 52 };

static uint64_t release_semaphore(const struct omp_thread *thread)
{
	return thread->address + libgomp_family(thread->runtime)->thread_task + 8;
}

static uint64_t pool_of(const struct omp_thread *thread)
{
	return omp_word(thread->runtime,
			thread->address + libgomp_family(thread->runtime)->thread_task + 16);
}

static uint64_t releases_of(const struct omp_runtime *runtime, uint64_t team)
{
	return omp_word(runtime, team + libgomp_family(runtime)->team_releases);
}

/* The size, or 0 if it is no team. */
static uint32_t checked_size(const struct omp_runtime *runtime, uint64_t team)
{
	const struct libgomp_family *family = libgomp_family(runtime);
	uint32_t size = omp_int(runtime, team + GOMP_TEAM_SIZE);
	uint64_t releases = team + GOMP_TEAM_IMPLICIT_TASKS + (uint64_t)size * family->task_size;

	return size <= OMP_TEAM_LIMIT && omp_int(runtime, team + GOMP_TEAM_BARRIER_TOTAL) == size &&
			       releases_of(runtime, team) == releases &&
			       omp_word(runtime, releases) == team + family->team_releases - 8
		       ? size
		       : 0;
}

struct state {
	uint64_t team;
	uint32_t thread_number, level;
};

static struct state read_state(const struct omp_runtime *runtime, uint64_t address)
{
	return (struct state){ omp_word(runtime, address + GOMP_STATE_TEAM),
			       omp_int(runtime, address + GOMP_STATE_THREAD_NUMBER),
			       omp_int(runtime, address + GOMP_STATE_LEVEL) };
}

typedef ARRAY(struct state) state_list;

/* From the innermost out, down to level 1. */
static bool read_states(const struct omp_thread *thread, state_list *states)
{
	const struct omp_runtime *runtime = thread->runtime;
	struct state state = read_state(runtime, thread->address + GOMP_THREAD_STATE);

	/* A team at level 0 is one that libgomp makes up for some tasks. */
	while (state.level) {
		array_push(states, state);
		if (state.level > OMP_LEVEL_LIMIT ||
		    state.thread_number >= checked_size(runtime, state.team))
			return false;

		struct state outer = read_state(runtime, state.team + GOMP_TEAM_OUTER_STATE);

		if (outer.level != state.level - 1)
			return false;
		state = outer;
	}
	return true;
}

/* A team is live only while its leader is in it: a worker keeps pointing at its last one. */
static void add_led_regions(struct omp_thread *thread)
{
	struct omp_runtime *runtime = thread->runtime;
	AUTO_ARRAY state_list states = { 0 };
	struct omp_region *region = NULL;

	if (read_state(runtime, thread->address + GOMP_THREAD_STATE).thread_number)
		return;
	if (!read_states(thread, &states)) {
		runtime->torn = true;
		return;
	}

	AUTO_FREE struct omp_region **regions = must_alloc(states.count + 1, sizeof(*regions));

	if (states.count)
		region = map_get(&runtime->regions, array_last(&states)->team);
	region = regions[states.count] =
		region ? region->parent : omp_add_region(runtime, 0, NULL, 1);
	for (size_t i = states.count; region && i--;)
		region = regions[i] =
			map_get(&runtime->regions, states.items[i].team)
				?: omp_add_region(runtime, states.items[i].team, region,
						  checked_size(runtime, states.items[i].team));
	runtime->torn |= !region;
	for (size_t i = 0, number = 0; region && i <= states.count && !number; i++) {
		number = i < states.count ? states.items[i].thread_number : 0;
		omp_join(thread, regions[i], (uint32_t)number);
	}
}

static void place_worker(struct omp_thread *thread)
{
	struct omp_runtime *runtime = thread->runtime;
	struct state state = read_state(runtime, thread->address + GOMP_THREAD_STATE);
	struct omp_region *region = map_get(&runtime->regions, state.team);
	uint64_t pool = pool_of(thread);

	if (!state.thread_number)
		return;
	if (pool && (thread->blockage.word == pool + GOMP_POOL_DOCK ||
		     state.team == omp_word(runtime, pool + GOMP_POOL_LAST_TEAM)))
		thread->wait = OMP_IDLE;
	else if (region && state.level == region->level &&
		 omp_word(runtime, releases_of(runtime, state.team) + 8UL * state.thread_number) ==
			 release_semaphore(thread))
		omp_join(thread, region, state.thread_number);
}

static void read_barrier(struct omp_region *region)
{
	omp_note_progress(region, region->team + GOMP_TEAM_GENERATION, 4);
	omp_note_progress(region, region->team + GOMP_TEAM_AWAITED, 8);
	omp_note_progress(region, region->team + GOMP_TEAM_QUEUE,
			  GOMP_TEAM_TASK_COUNTS + 12 - GOMP_TEAM_QUEUE);
	for (uint32_t i = 0; i < region->team_size; i++)
		if (region->members[i])
			omp_note_progress(region,
					  region->members[i]->address +
						  libgomp_family(region->runtime)->thread_task,
					  8);
	region->barrier_awaits_tasks =
		omp_int(region->runtime, region->team + GOMP_TEAM_GENERATION) & AWAITS_TASKS;
}

static enum omp_wait barrier_kind(const struct omp_region *region)
{
	const struct omp_runtime *runtime = region->runtime;
	bool inner = omp_int(runtime, region->team + GOMP_TEAM_AWAITED) < region->team_size,
	     final = omp_int(runtime, region->team + GOMP_TEAM_AWAITED_AT_END) < region->team_size;

	if (omp_int(runtime, region->team + GOMP_TEAM_GENERATION) & CANCELLED)
		return OMP_NO_WAIT;
	if (inner != final)
		return final ? OMP_FINAL_BARRIER : OMP_INNER_BARRIER;
	return inner || region->barrier_awaits_tasks ? OMP_BARRIER : OMP_NO_WAIT;
}

static bool is_group_semaphore(uint64_t word, uint64_t group)
{
	return group &&
	       (word == group + group_semaphores[0] || word == group + group_semaphores[1]);
}

/* Locks are left to whoever has the stack: any word can be one. */
static enum omp_wait classify(const struct omp_thread *thread, uint64_t word)
{
	const struct omp_runtime *runtime = thread->runtime;
	const struct libgomp *layout = runtime->layout;
	const struct omp_region *region = thread->region;
	uint64_t task = omp_word(runtime, thread->address + layout->family.thread_task);

	if (word == runtime->unnamed_critical && thread->blockage.value)
		return OMP_CRITICAL;
	if (word == layout->atomic_lock && thread->blockage.value)
		return OMP_ATOMIC;
	if (region && region->team && word == region->team + GOMP_TEAM_GENERATION)
		return (thread->blockage.value ^ thread->blockage.expected) < GENERATION_STEP
			       ? barrier_kind(region)
			       : OMP_NO_WAIT;
	if (region && region->team && word == pool_of(thread) + GOMP_POOL_DOCK &&
	    region->lost_threads)
		return OMP_INNER_BARRIER;
	if (thread->blockage.value != thread->blockage.expected)
		return OMP_NO_WAIT; /* it is being woken */
	if (word == release_semaphore(thread) ||
	    (region && region->team && word == region->team + layout->family.team_releases - 8))
		return OMP_ORDERED;
	if (task && word == omp_word(runtime, task + GOMP_TASK_WAIT) + GOMP_WAIT_SEMAPHORE)
		return OMP_TASKWAIT;
	return task && is_group_semaphore(word, omp_word(runtime, task + GOMP_TASK_GROUP))
		       ? OMP_TASKGROUP
		       : OMP_NO_WAIT;
}

/* The child of a fork has the pool's records, and gives them work, but not their threads. */
static void count_lost_threads(struct omp_region *region, const struct device *host)
{
	const struct omp_runtime *runtime = region->runtime;
	const struct omp_thread *leader = region->members[0];
	uint64_t pool = leader ? pool_of(leader) : 0, word = leader ? leader->blockage.word : 0;

	if (!word || (word != pool + GOMP_POOL_DOCK && word != region->team + GOMP_TEAM_GENERATION))
		return; /* the leader may still be starting them */

	bool all_identified = true;

	array_each(thread, &host->threads)
		all_identified &= thread_pointer(host, thread).known;
	for (uint32_t i = 1; all_identified && i < region->team_size; i++) {
		uint64_t record = omp_word(runtime, releases_of(runtime, region->team) + 8UL * i) -
				  libgomp_family(runtime)->thread_task - 8;
		struct state state = read_state(runtime, record + GOMP_THREAD_STATE);

		region->lost_threads +=
			!region->members[i] && !map_get(&runtime->threads, record) &&
			state.team == region->team && state.thread_number == i &&
			omp_word(runtime, record + libgomp_family(runtime)->thread_task);
	}
	if (region->team_size > host->threads.count)
		region->lost_threads = MAX(region->lost_threads,
					   region->team_size - (uint32_t)host->threads.count);
}

static void add_thread(struct omp_runtime *runtime, const struct device *host,
		       const struct thread *thread)
{
	const struct libgomp *layout = runtime->layout;
	uint64_t pointer = thread_pointer(host, thread).value;
	uint64_t record = pointer + layout->thread_offset,
		 task = record + layout->family.thread_task;
	struct maybe team = omp_variable(runtime, record + GOMP_THREAD_STATE, 8);

	/* Until it calls libgomp, an initial thread looks like any other. */
	if (pointer && team.known && !map_get(&runtime->threads, record) &&
	    (team.value || omp_word(runtime, task) || omp_word(runtime, task + 16) ||
	     thread->inner_tid == runtime->openmp->program->snapshot->inner_pid.value))
		omp_add_thread(runtime, thread, record);
}

void libgomp_read_threads(struct omp_runtime *runtime, const struct device *host)
{
	struct openmp *openmp = runtime->openmp;

	array_each(thread, &host->threads)
		add_thread(runtime, host, thread);
	omp_each(thread, &openmp->threads, runtime)
		add_led_regions(thread);
	omp_each(thread, &openmp->threads, runtime)
		place_worker(thread);
	omp_each(region, &openmp->regions, runtime) {
		if (region->team) {
			read_barrier(region);
			count_lost_threads(region, host);
		}
	}
	omp_each(thread, &openmp->threads, runtime) {
		if (!thread->wait && thread->blockage.word)
			thread->wait = classify(thread, thread->blockage.word);
		thread->wait_address = thread->wait > OMP_IDLE ? thread->blockage.word : 0;
	}
}
