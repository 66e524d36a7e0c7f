/*
 * Follows constants through a function. Paths that hold the same locks are joined and others are
 * kept apart, because compilers merge the ends of branches that took different locks.
 */
#include "lib/code/taken_locks.h"

#define MOST_HELD 6
#define SOME_LOCK UINT64_MAX /* one whose address is not a constant */
#define MOST_PATHS 32	     /* at one node; further ones are joined as holding nothing */

struct path {
	struct held {
		uint64_t lock;
		uint64_t family;
	} held[MOST_HELD]; /* 0 after the last */
	uint16_t known;
	uint64_t registers[GENERAL_REGISTERS];
	struct path *next; /* at the same node */
};

struct search {
	struct lock_analysis *analysis;
	const struct routine *routine;
	struct path **paths; /* on arrival at each node */
	ARRAY(struct step {
		uint32_t node;
		const struct path *path;
	}) steps;
};

/* With `lock` 0, every one of the family. */
static void drop(struct path *path, uint64_t family, uint64_t lock)
{
	size_t kept = 0;

	for (size_t i = 0; i < MOST_HELD; i++) {
		struct held held = path->held[i];

		path->held[i] = (struct held){ 0 };
		if (held.family != family || (lock && held.lock != lock && held.lock != SOME_LOCK))
			path->held[kept++] = held;
	}
}

static bool holds(const struct path *path, uint64_t lock)
{
	for (size_t i = 0; i < MOST_HELD; i++)
		if (path->held[i].lock == lock)
			return true;
	return false;
}

static struct tracker tracker_of(const struct path *path)
{
	struct tracker tracker = { path->known };

	memcpy(tracker.registers, path->registers, sizeof(path->registers));
	return tracker;
}

static uint64_t lock_of(struct lock_analysis *analysis, const struct node *node,
			const struct path *path)
{
	struct tracker tracker = tracker_of(path);
	struct maybe lock = lock_of_call(analysis, node, &tracker);

	return lock.known ? lock.value : 0;
}

/* A call may have given a lock up at any time since it began, but takes one only by returning. */
static void enter_call(struct lock_analysis *analysis, const struct node *node, struct path *path)
{
	const struct lock_call *call = lock_call_of(analysis, node);

	if (call && call->effect == LOCK_GIVES) {
		drop(path, call->family, lock_of(analysis, node, path));
	} else if (!call && path->held[0].lock &&
		   lasting_effect(analysis, node) & (LOCK_GIVES | LOCK_UNSEEN)) {
		drop(path, FAMILY_OPENMP, 0);
		drop(path, FAMILY_PTHREAD, 0);
	}
}

static void arrive(struct search *search, uint32_t node, struct path path)
{
	size_t count = 0;

	if (node == NO_NODE)
		return;
	for (struct path *same = search->paths[node]; same; same = same->next, count++) {
		uint16_t known = same->known & path.known;

		if (memcmp(same->held, path.held, sizeof(path.held)) != 0)
			continue;
		for (int i = 0; i < GENERAL_REGISTERS; i++)
			if (same->registers[i] != path.registers[i])
				known &= (uint16_t) ~(1U << i);
		if (known != same->known)
			array_add(&search->steps, node, same);
		same->known = known;
		return;
	}
	if (count >= MOST_PATHS && path.held[0].lock) {
		arrive(search, node, (struct path){ 0 });
		return;
	}
	path.next = search->paths[node];
	search->paths[node] = arena_copy(&search->analysis->arena, &path, sizeof(path));
	array_add(&search->steps, node, search->paths[node]);
}

static void take_step(struct search *search, const struct node *node, struct path path)
{
	const struct lock_call *call = lock_call_of(search->analysis, node);
	uint64_t lock = call && call->effect == LOCK_TAKES
				? lock_of(search->analysis, node, &path) ?: SOME_LOCK
				: 0;
	struct tracker tracker = tracker_of(&path);

	enter_call(search->analysis, node, &path);
	for (size_t i = 0; lock && i < MOST_HELD && !holds(&path, lock); i++)
		if (!path.held[i].lock)
			path.held[i] = (struct held){ lock, call->family };
	tracker_step(&tracker, search->analysis->program, &node->instruction);
	memcpy(path.registers, tracker.registers, sizeof(path.registers));
	path.known = tracker.known;
	arrive(search, node->next, path);
	arrive(search, node->branch, path);
}

static struct path **paths_through(struct lock_analysis *analysis, const struct routine *routine)
{
	struct search search = { analysis, routine, map_get(&analysis->taken, (uintptr_t)routine) };

	if (search.paths)
		return search.paths;
	search.paths = arena_alloc(&analysis->arena, routine->nodes.count * sizeof(*search.paths));
	map_put(&analysis->taken, (uintptr_t)routine, search.paths);
	for (uint32_t i = 0; i < routine->nodes.count; i++)
		if (routine->nodes.items[i].is_entry)
			arrive(&search, i, (struct path){ 0 });
	while (search.steps.count) {
		struct step step = search.steps.items[--search.steps.count];

		take_step(&search, &routine->nodes.items[step.node], *step.path);
	}
	array_free(&search.steps);
	return search.paths;
}

static bool fits(struct lock_analysis *analysis, const struct path *path, const struct node *node,
		 const struct frame *frame, uint64_t awaited)
{
	const struct lock_call *call = lock_call_of(analysis, node);

	for (uint64_t i = 0; i < GENERAL_REGISTERS; i++)
		if (path->known >> i & 1 && frame_register(frame, i).known &&
		    frame->registers[i] != path->registers[i])
			return false;
	return !call || call->effect != LOCK_TAKES || !awaited ||
	       (lock_of(analysis, node, path) ?: awaited) == awaited;
}

bool locks_taken_before(struct lock_analysis *analysis, const struct routine *routine, uint32_t at,
			const struct frame *frame, uint64_t awaited, address_list *out)
{
	const struct node *node = &routine->nodes.items[at];
	struct path common = { 0 };
	bool is_first = true;

	for (const struct path *each = paths_through(analysis, routine)[at]; each;
	     each = each->next) {
		struct path path = *each;

		if (!fits(analysis, &path, node, frame, awaited))
			continue;
		enter_call(analysis, node, &path);
		for (size_t i = MOST_HELD; i-- && !is_first;)
			if (common.held[i].lock && !holds(&path, common.held[i].lock))
				drop(&common, common.held[i].family, common.held[i].lock);
		common = is_first ? path : common;
		is_first = false;
	}
	for (size_t i = 0; i < MOST_HELD && common.held[i].lock; i++)
		if (common.held[i].lock != SOME_LOCK)
			array_add(out, common.held[i].lock);
	return common.held[0].lock;
}
