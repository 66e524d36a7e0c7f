/* libgomp's tasks: those that threads run or that wait in a queue, and all that those lead to. */
#include "capture/openmp/libgomp.h"

#include <limits.h>

enum kind { IMPLICIT, UNDEFERRED, WAITING, STARTED, OFFLOADED, DETACHED };
/* A task lies in three rings at once, by these links. */
enum ring { TEAM_RING, CHILDREN_RING, GROUP_RING };

enum {
	LINK_SIZE = 16,
	QUEUE_RING = 16,
	/* A queue keeps tasks with a priority in a tree of rings. */
	TREE_RING = 8,
	TREE_LEFT = 24,
	TREE_RIGHT = 32,
	MOST_PRIORITIES = 1 << 16,

	SUCCESSORS_ROOM = 8,
	SUCCESSORS_FIRST = 16,
	DEPEND_SIZE = 40,
	DEPEND_IS_INPUT = 32,
	MOST_COMPARED_DEPENDS = 256,

	ICVS_SIZE = 28,
};

#define MONOTONIC 0x80000000U

static const struct task_icvs *decode_icvs(struct omp_runtime *runtime, const uint8_t *bytes)
{
	const struct libgomp *layout = runtime->layout;
	struct cursor cursor = { { bytes, ICVS_SIZE } };
	uint64_t threads = cursor_number(&cursor, 8);
	uint32_t schedule = (uint32_t)cursor_number(&cursor, 4),
		 chunk = (uint32_t)cursor_number(&cursor, 4);
	int64_t device = sign_extend(cursor_number(&cursor, 4), 32);
	uint64_t limit = cursor_number(&cursor, 4), dynamic = cursor_number(&cursor, 1);
	uint64_t levels = cursor_number(&cursor, 1), bind = cursor_number(&cursor, 1);
	struct task_icvs icvs = {
		known(dynamic),
		known(threads),
		{ (uint64_t)device, device != INT_MIN }, /* which stands for "not chosen yet" */
		known(MIN(limit, INT_MAX)),
		layout->family.levels_in_task ? known(levels)
					      : omp_variable(runtime, layout->max_active_levels, 4),
		known(bind),
	};

	if (!threads || threads > INT_MAX || dynamic > 1 || bind > 4)
		return NULL;
	return omp_share_icvs(runtime, icvs, schedule & ~MONOTONIC, schedule & MONOTONIC, chunk);
}

static const struct task_icvs *read_icvs(struct omp_runtime *runtime, uint64_t address)
{
	uint8_t bytes[ICVS_SIZE];

	return address && program_read(runtime->openmp->program, address, bytes, sizeof(bytes)) ==
				       sizeof(bytes)
		       ? decode_icvs(runtime, bytes)
		       : NULL;
}

static struct omp_task *initial_task(struct omp_region *region, uint64_t address)
{
	struct omp_runtime *runtime = region->runtime;
	const struct libgomp *layout = runtime->layout;

	if (!region->implicit_tasks[0])
		omp_add_implicit_task(region, 0, address)->icvs =
			read_icvs(runtime, address ? address + layout->family.task_icvs
						   : layout->global_icvs);
	return region->implicit_tasks[0];
}

static struct omp_task *task_at(struct omp_region *region, uint64_t address)
{
	struct omp_runtime *runtime = region->runtime;
	const struct libgomp_family *family = libgomp_family(runtime);
	struct program *program = runtime->openmp->program;
	struct omp_task *task = map_get(&runtime->tasks, address);
	uint8_t bytes[GOMP_LARGEST_TASK];

	if (task || !address)
		return task ?: region->level ? NULL : initial_task(region, 0);
	if (address % 8 ||
	    program_read(program, address, bytes, family->task_size) < family->task_size)
		return NULL;

	uint64_t kind = bytes_to_number(bytes + family->task_kind, 4, false);
	uint64_t entry = bytes_to_number(bytes + family->task_entry, 8, false);
	const struct task_icvs *icvs = decode_icvs(runtime, bytes + family->task_icvs);

	if (kind == IMPLICIT && icvs && !region->level)
		return initial_task(region, address);
	/* An undeferred task does not record its function, and a target task has none. */
	if (kind == IMPLICIT || kind > DETACHED || !icvs || bytes[family->task_final] > 1 ||
	    (kind != UNDEFERRED && entry && !program_module_at(program, entry)) ||
	    !(task = omp_add_task(runtime, address, region, true)))
		return NULL;
	task->icvs = icvs;
	task->undeferred = kind == UNDEFERRED;
	task->entry = task->undeferred ? 0 : entry;
	task->final = known(bytes[family->task_final]);
	task->tied = known(true); /* libgomp ignores `untied` */
	if (kind == WAITING)
		task->state = bytes_to_number(bytes + family->task_depend_count, 8, false) &&
					      bytes_to_number(bytes + family->task_depend_count + 8,
							      8, false)
				      ? TASK_BLOCKED
				      : TASK_QUEUED;
	return task;
}

/* Each link points back, which rules out any loop but the ring itself. */
static void walk_ring(struct omp_region *region, uint64_t first, enum ring ring)
{
	struct omp_runtime *runtime = region->runtime;
	uint64_t offset = libgomp_family(runtime)->task_nodes + (uint64_t)ring * LINK_SIZE;

	for (uint64_t link = first, next; link; link = next == first ? 0 : next) {
		next = omp_word(runtime, link);
		if (!task_at(region, link - offset) || omp_word(runtime, next + 8) != link) {
			runtime->torn |= !runtime->openmp->over_limit;
			return;
		}
	}
}

static void walk_queue(struct omp_region *region, uint64_t queue, enum ring ring)
{
	struct omp_runtime *runtime = region->runtime;
	AUTO_ARRAY ARRAY(uint64_t) nodes = { 0 };
	struct map seen = { 0 };

	walk_ring(region, omp_word(runtime, queue + QUEUE_RING), ring);
	for (uint64_t node = omp_word(runtime, queue); node || nodes.count;) {
		if (node && seen.count < MOST_PRIORITIES && !map_get(&seen, node)) {
			map_put(&seen, node, region);
			walk_ring(region, omp_word(runtime, node + TREE_RING), ring);
			array_add(&nodes, omp_word(runtime, node + TREE_RIGHT));
			node = omp_word(runtime, node + TREE_LEFT);
		} else {
			node = nodes.count ? nodes.items[--nodes.count] : 0;
		}
	}
	map_free(&seen, NULL);
}

struct depend {
	uint64_t address;
	bool is_input;
};

static size_t read_depends(const struct omp_task *task, struct depend *out)
{
	const struct omp_runtime *runtime = task->runtime;
	const struct libgomp_family *family = libgomp_family(runtime);
	size_t count = to_size(MIN(omp_word(runtime, task->address + family->task_depend_count),
				   MOST_COMPARED_DEPENDS));

	for (size_t i = 0; i < count; i++) {
		uint64_t entry = task->address + family->task_size + i * DEPEND_SIZE;

		out[i] = (struct depend){ omp_word(runtime, entry),
					  omp_variable(runtime, entry + DEPEND_IS_INPUT, 1).value ==
						  1 };
	}
	return count;
}

static uint64_t conflicting_address(const struct omp_task *earlier, const struct omp_task *later)
{
	struct depend before[MOST_COMPARED_DEPENDS], after[MOST_COMPARED_DEPENDS];
	size_t before_count = read_depends(earlier, before),
	       after_count = read_depends(later, after);

	for (size_t i = 0; i < after_count; i++)
		for (size_t j = 0; j < before_count; j++)
			if (after[i].address == before[j].address &&
			    !(after[i].is_input && before[j].is_input))
				return after[i].address;
	return 0;
}

static void add_successors(struct omp_task *task)
{
	struct omp_runtime *runtime = task->runtime;
	uint64_t vector = omp_word(runtime, task->address + GOMP_TASK_SUCCESSORS);
	uint64_t count = vector ? omp_word(runtime, vector) : 0;

	/* A vector is freed, or moved, a moment before the pointer to it changes. */
	if (count >
	    (vector ? MIN(omp_word(runtime, vector + SUCCESSORS_ROOM), OMP_TASK_LIMIT) : 0)) {
		runtime->torn = true;
		return;
	}
	for (uint64_t i = 0; i < count; i++) {
		uint64_t address = omp_word(runtime, vector + SUCCESSORS_FIRST + 8 * i);
		struct omp_task *successor = address ? task_at(task->region, address) : NULL;

		if (!successor || successor == task) {
			runtime->torn |= !runtime->openmp->over_limit;
			return;
		}
		if (successor->state != TASK_BLOCKED)
			continue; /* this task is ending, and has released it */
		/* Its own pointer is not cleared when the parent ends. Only siblings are linked. */
		successor->parent = task->parent;
		array_add(&runtime->openmp->dependencies, successor, task,
			  conflicting_address(task, successor));
	}
}

/* A task that waits has a record on its thread's stack. */
static struct omp_thread *waiting_thread(const struct omp_task *task)
{
	const struct omp_runtime *runtime = task->runtime;
	uint64_t record = omp_word(runtime, task->address + GOMP_TASK_WAIT);
	const struct mapping *stack =
		range_find(&runtime->openmp->program->space->mappings, record);
	struct omp_thread *nearest = NULL;

	for (uint32_t i = 0; stack && i < task->region->team_size; i++) {
		struct omp_thread *member = task->region->members[i];
		uint64_t sp = member ? member->blockage.tracker.registers[RSP] : 0;

		if (range_has(stack->range, sp) && sp <= record &&
		    (!nearest || sp > nearest->blockage.tracker.registers[RSP]))
			nearest = member;
	}
	return nearest;
}

static void expand(struct omp_task *task, struct map *groups)
{
	struct omp_runtime *runtime = task->runtime;
	uint64_t parent = omp_word(runtime, task->address + GOMP_TASK_PARENT);
	uint64_t group = omp_word(runtime, task->address + GOMP_TASK_GROUP);

	if (task->is_explicit && task->state != TASK_BLOCKED) {
		task->parent = task_at(task->region, parent);
		if (task->parent && task->parent->region != task->region)
			task->parent = NULL;
	}
	if (task->is_explicit)
		add_successors(task);
	if (task->state > TASK_SUSPENDED)
		return;
	task->thread = task->thread ?: waiting_thread(task);
	walk_queue(task->region, task->address + GOMP_TASK_CHILDREN, CHILDREN_RING);
	if (group && !map_get(groups, group)) {
		map_put(groups, group, groups);
		walk_queue(task->region, group + GOMP_GROUP_QUEUE, GROUP_RING);
	}
}

static void add_implicit_tasks(struct omp_region *region)
{
	struct omp_runtime *runtime = region->runtime;
	const struct libgomp_family *family = libgomp_family(runtime);
	uint64_t first = region->team + GOMP_TEAM_IMPLICIT_TASKS;
	uint64_t opener = omp_word(runtime, first + GOMP_TASK_PARENT);
	struct omp_task *parent = task_at(region->parent, opener);

	for (uint32_t i = 0; i < region->team_size; i++) {
		uint64_t address = first + (uint64_t)i * family->task_size;
		const struct task_icvs *icvs = read_icvs(runtime, address + family->task_icvs);

		if (!region->members[i] || !icvs ||
		    omp_int(runtime, address + family->task_kind) != IMPLICIT)
			continue;

		struct omp_task *task = omp_add_implicit_task(region, i, address);

		task->icvs = icvs;
		task->parent = parent && parent->region == region->parent ? parent : NULL;
	}
}

/* A nestable lock is its word, its depth, and the address of its owner's ICVs. */
static void find_lock_owner(struct omp_thread *thread)
{
	struct omp_runtime *runtime = thread->runtime;
	uint64_t word = thread->blockage.word;
	const struct omp_task *owner = map_get(
		&runtime->tasks, omp_word(runtime, word + 8) - libgomp_family(runtime)->task_icvs);

	if (owner && omp_int(runtime, word + 4))
		thread->lock_owner = owner->thread;
}

void libgomp_read_tasks(struct omp_runtime *runtime)
{
	struct openmp *openmp = runtime->openmp;
	struct map groups = { 0 };

	omp_each(region, &openmp->regions, runtime)
		if (region->team)
			add_implicit_tasks(region);
	omp_each(thread, &openmp->threads, runtime)
		if (thread->region)
			omp_set_current_task(
				thread,
				task_at(thread->region,
					omp_word(runtime,
						 thread->address +
							 libgomp_family(runtime)->thread_task)));
	omp_each(region, &openmp->regions, runtime)
		if (region->team)
			walk_queue(region, region->team + GOMP_TEAM_QUEUE, TEAM_RING);
	omp_each(task, &openmp->tasks, runtime)
		if (task->address)
			expand(task, &groups);
	map_free(&groups, NULL);
	omp_each(thread, &openmp->threads, runtime)
		if (!thread->wait && thread->blockage.word)
			find_lock_owner(thread);
}
