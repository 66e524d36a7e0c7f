/* libomp's tasks: those that threads run or that wait in a queue, and all that those lead to. */
#include "capture/openmp/libomp.h"

enum flag {
	TIED = 1 << 0,
	FINAL = 1 << 1,
	EXPLICIT = 1 << 16,
	SERIAL = 1 << 17,
	STARTED = 1 << 20,
	COMPLETE = 1 << 22,
	FREED = 1 << 23,
};

enum {
	QUEUE_SIZE = 192,
	QUEUES_COUNT_AFTER = 12,
	PRIORITY_QUEUES = 128,
	NEXT_PRIORITY_QUEUE = 200,
	MOST_PRIORITIES = 1 << 16,
	NODE_PREDECESSORS = 128,
};

#define MONOTONIC (1U << 29)
#define NONMONOTONIC (1U << 30)

/* Of a task team: in version 14, and since priorities came before them. */
static const uint16_t queue_array_offsets[] = { 72, 144 };

static uint32_t field(const uint8_t *task, uint64_t offset)
{
	return (uint32_t)bytes_to_number(task + offset, 4, false);
}

static uint64_t pointer(const uint8_t *task, uint64_t offset)
{
	return bytes_to_number(task + offset, 8, false);
}

/* As omp_get_schedule reports it. */
static uint32_t standard_schedule(uint32_t own, uint32_t *chunk)
{
	switch (own) {
	case 34: /* three ways to divide a loop without a chunk size */
	case 40:
	case 41:
		*chunk = 0;
		return 1;
	case 33:
		return 1;
	case 35:
		return 2;
	case 36: /* three guided methods */
	case 42:
	case 43:
		return 3;
	case 38:
		return 4;
	default:
		return 0;
	}
}

static const struct task_icvs *decode_icvs(struct omp_runtime *runtime, const uint8_t *task)
{
	const uint8_t *bytes = task + KMP_TASK_ICVS;
	uint32_t threads = field(bytes, kmp_offset(runtime, KMP_THREADS_WANTED));
	uint32_t schedule = field(bytes, kmp_offset(runtime, KMP_SCHEDULE));
	uint32_t chunk = field(bytes, kmp_offset(runtime, KMP_SCHEDULE) + 4);
	uint32_t kind = standard_schedule(schedule & ~(MONOTONIC | NONMONOTONIC), &chunk);
	struct task_icvs icvs = {
		known(bytes[kmp_offset(runtime, KMP_DYNAMIC)]),
		{ threads, threads != 0 }, /* chosen only when first needed */
		known((uint64_t)sign_extend(field(bytes, kmp_offset(runtime, KMP_DEFAULT_DEVICE)),
					    32)),
		known(field(bytes, kmp_offset(runtime, KMP_THREAD_LIMIT))),
		known(field(bytes, kmp_offset(runtime, KMP_MAX_ACTIVE_LEVELS))),
		known(field(bytes, kmp_offset(runtime, KMP_BIND))),
	};

	/* A worker fills in its own, once it has woken. */
	return icvs.thread_limit.value && icvs.dynamic.value <= 1
		       ? omp_share_icvs(runtime, icvs, kind, schedule & MONOTONIC, chunk)
		       : NULL;
}

static bool read_record(const struct omp_runtime *runtime, uint64_t address, uint8_t *out,
			size_t size)
{
	return address && address % 64 == 0 &&
	       program_read(runtime->openmp->program, address, out, size) == size;
}

static enum task_state state_of(const struct omp_runtime *runtime, const uint8_t *task)
{
	uint32_t flags = field(task, KMP_TASK_FLAGS);
	uint64_t node = pointer(task, KMP_TASK_DEPEND_NODE);

	if (flags & STARTED)
		return flags & COMPLETE ? TASK_DONE : TASK_SUSPENDED;
	return node && (int32_t)omp_int(runtime, node + NODE_PREDECESSORS) > 0 ? TASK_BLOCKED
									       : TASK_QUEUED;
}

struct omp_task *libomp_task_at(struct omp_runtime *runtime, uint64_t address)
{
	struct omp_task *task = map_get(&runtime->tasks, address);
	uint8_t bytes[KMP_TASK_ENTRY + 8];

	if (task || !read_record(runtime, address, bytes, sizeof(bytes)))
		return task;

	uint32_t flags = field(bytes, KMP_TASK_FLAGS);
	struct omp_region *region = map_get(&runtime->regions, pointer(bytes, KMP_TASK_TEAM));
	uint64_t entry = pointer(bytes, KMP_TASK_ENTRY);

	if (!region || (flags & (EXPLICIT | FREED)) != EXPLICIT ||
	    !program_module_at(runtime->openmp->program, entry))
		return NULL;
	/* In a stack of one-thread regions, nothing says which of them made it. */
	if (!(task = omp_add_task(runtime, address,
				  region->parent && !region->parent->team ? NULL : region, true)))
		return NULL;
	task->state = state_of(runtime, bytes);
	task->undeferred = flags & SERIAL;
	task->final = known((flags & FINAL) != 0);
	task->tied = known((flags & TIED) != 0);
	task->entry = entry;
	task->source = kmp_source_text(runtime, pointer(bytes, KMP_TASK_SOURCE));
	task->icvs = decode_icvs(runtime, bytes);
	if (task->state == TASK_SUSPENDED)
		task->thread = libomp_thread_numbered(runtime, field(bytes, KMP_TASK_WAITER) - 1);
	return task;
}

static void each_queue_of(struct omp_region *region, uint64_t task_team,
			  void (*visit)(struct omp_region *region, uint64_t queue))
{
	const struct omp_runtime *runtime = region->runtime;

	for (size_t i = 0; i < COUNT_OF(queue_array_offsets); i++) {
		uint64_t at = task_team + queue_array_offsets[i], queues = omp_word(runtime, at);
		uint64_t next = i ? omp_word(runtime, task_team + PRIORITY_QUEUES) : 0;

		if (!queues || !region->members[0] ||
		    omp_word(runtime, queues) != region->members[0]->address)
			continue;
		for (uint32_t j = 0;
		     j < MIN(omp_int(runtime, at + QUEUES_COUNT_AFTER), region->team_size); j++)
			visit(region, queues + (uint64_t)j * QUEUE_SIZE);
		for (int j = 0; next && j < MOST_PRIORITIES;
		     j++, next = omp_word(runtime, next + NEXT_PRIORITY_QUEUE))
			visit(region, next);
	}
}

void libomp_each_queue(struct omp_region *region,
		       void (*visit)(struct omp_region *region, uint64_t queue))
{
	/* A team alternates between two, from one barrier to the next. */
	for (uint64_t i = 0; i < 2; i++) {
		uint64_t task_team =
			omp_word(region->runtime, region->team + KMP_TEAM_TASK_TEAMS + 8 * i);

		if (task_team)
			each_queue_of(region, task_team, visit);
	}
}

static void add_queued(struct omp_region *region, uint64_t queue)
{
	struct omp_runtime *runtime = region->runtime;
	uint64_t ring = omp_word(runtime, queue + KMP_QUEUE_RING);
	uint32_t capacity = omp_int(runtime, queue + KMP_QUEUE_CAPACITY),
		 head = omp_int(runtime, queue + KMP_QUEUE_HEAD);
	uint32_t count = omp_int(runtime, queue + KMP_QUEUE_COUNT);

	for (uint32_t i = 0, misses = 0; i < MIN(count, MIN(capacity, OMP_TASK_LIMIT)) &&
					 misses < 4 && !runtime->openmp->over_limit;
	     i++) {
		struct omp_task *task = libomp_task_at(
			runtime, omp_word(runtime, ring + 8UL * ((head + i) % capacity)));

		if (task && task->state == TASK_SUSPENDED && !task->tied.value && !task->thread)
			task->state = TASK_QUEUED; /* an untied task goes back between its parts */
		misses += !task;
		runtime->torn |= !task && !runtime->openmp->over_limit;
	}
}

static void add_implicit_tasks(struct omp_region *region)
{
	struct omp_runtime *runtime = region->runtime;
	uint64_t first =
		region->team ? omp_word(runtime, region->team + KMP_TEAM_IMPLICIT_TASKS) : 0;
	uint8_t bytes[KMP_TASK_SIZE];

	if (!region->team)
		omp_add_implicit_task(region, 0, 0);
	for (uint32_t i = 0; first && i < region->team_size; i++) {
		uint64_t address = first + (uint64_t)i * KMP_TASK_SIZE;

		if (region->members[i] && !map_get(&runtime->tasks, address) &&
		    read_record(runtime, address, bytes, sizeof(bytes)))
			omp_add_implicit_task(region, i, address)->icvs =
				decode_icvs(runtime, bytes);
	}
}

static void link_implicit_tasks(struct omp_region *region)
{
	struct omp_runtime *runtime = region->runtime;
	const struct omp_task *first = region->implicit_tasks[0];
	struct omp_task *opener =
		first ? libomp_task_at(runtime, omp_word(runtime, first->address + KMP_TASK_PARENT))
		      : NULL;

	for (; region->parent && !region->parent->team; region = region->parent)
		if (region->implicit_tasks[0])
			region->implicit_tasks[0]->parent = region->parent->implicit_tasks[0];
	for (uint32_t i = 0; opener && i < region->team_size; i++)
		if (region->implicit_tasks[i] &&
		    (!opener->region || opener->region == region->parent))
			region->implicit_tasks[i]->parent = opener;
}

static void read_tool_state(struct omp_task *task)
{
	struct omp_runtime *runtime = task->runtime;
	uint64_t tool = task->address + kmp_offset(runtime, KMP_TOOL_TASK),
		 frame = tool + kmp_offset(runtime, KMP_FRAME);

	task->tool_data = omp_word(runtime, tool + kmp_offset(runtime, KMP_TASK_DATA));
	if (task->state > TASK_SUSPENDED)
		return;
	task->exit_frame = omp_word(runtime, frame + kmp_offset(runtime, KMP_EXIT_FRAME));
	task->enter_frame = omp_word(runtime, frame + kmp_offset(runtime, KMP_ENTER_FRAME));
	if (task->is_explicit)
		task->scheduler = libomp_task_at(
			runtime, omp_word(runtime, tool + kmp_offset(runtime, KMP_SCHEDULER)));
}

static void expand(struct omp_task *task, struct map *listings)
{
	struct omp_runtime *runtime = task->runtime;

	if (task->is_explicit)
		task->parent =
			libomp_task_at(runtime, omp_word(runtime, task->address + KMP_TASK_PARENT));
	if (runtime->tracks_states)
		read_tool_state(task);
	libomp_read_dependencies(task, listings);
}

void libomp_read_tasks(struct omp_runtime *runtime)
{
	struct openmp *openmp = runtime->openmp;
	struct map listings = { 0 };

	omp_each(region, &openmp->regions, runtime)
		add_implicit_tasks(region);
	omp_each(region, &openmp->regions, runtime)
		if (region->team && region->parent)
			link_implicit_tasks(region);
	omp_each(thread, &openmp->threads, runtime)
		if (thread->region)
			omp_set_current_task(thread,
					     libomp_task_at(runtime, kmp_current_task(thread)));
	omp_each(region, &openmp->regions, runtime)
		if (region->team)
			libomp_each_queue(region, add_queued);
	omp_each(task, &openmp->tasks, runtime)
		if (task->address)
			expand(task, &listings);
	libomp_name_dependencies(runtime, &listings);
	map_free(&listings, NULL);
}
