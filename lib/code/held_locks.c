#include "lib/code/held_locks.h"

#include "lib/code/taken_locks.h"

/* One call that takes or gives a lock. */
struct site {
	uint32_t node;
	const struct lock_call *call;
	struct maybe lock;
};

typedef ARRAY(struct site) site_list;

static site_list list_sites(const struct routine *routine)
{
	site_list sites = { 0 };

	array_each(node, &routine->nodes) {
		const struct lock_call *call = lock_call_named(node->callee.name);

		if (call)
			array_add(&sites, (uint32_t)(node - routine->nodes.items), call,
				  call->fixed_lock ? known(call->fixed_lock)
						   : node->arguments[call->argument]);
	}
	return sites;
}

static bool may_concern(const struct site *site, const struct site *other)
{
	return site->call->family == other->call->family &&
	       (!site->lock.known || site->lock.value == other->lock.value);
}

/* Works out the argument of each call ahead from the frame's values, along the first path to it. */
static void find_locks_ahead(struct program *program, const struct routine *routine,
			     const struct frame *frame, uint32_t start, site_list *sites)
{
	struct path {
		uint32_t node;
		struct tracker tracker;
	};
	AUTO_ARRAY ARRAY(struct path) paths = { 0 };
	AUTO_FREE bool *visited = must_alloc(routine->nodes.count, sizeof(bool));

	array_add(&paths, start, tracker_at_frame(frame));
	while (paths.count) {
		struct path path = paths.items[--paths.count];

		while (path.node != NO_NODE && !visited[path.node]) {
			const struct node *node = &routine->nodes.items[path.node];

			visited[path.node] = true;
			for (struct site *site = sites->items;
			     node->calls && site < sites->items + sites->count; site++)
				if (site->node == path.node && !site->lock.known)
					site->lock = tracker_register(
						&path.tracker,
						argument_register(site->call->argument));
			tracker_step(&path.tracker, program, &node->instruction);
			if (node->branch != NO_NODE)
				array_add(&paths, node->branch, path.tracker);
			path.node = node->next;
		}
	}
}

/* No path may leave the function, or take the lock, before it gives it up. */
static bool is_given_up_ahead(struct lock_analysis *analysis, const struct routine *routine,
			      const site_list *sites, const struct site *giving, uint32_t at)
{
	AUTO_FREE bool *reached = must_alloc(routine->nodes.count, 2);
	bool *gives = reached + routine->nodes.count;

	array_each(site, sites)
		gives[site->node] = site->call->effect == LOCK_GIVES && site->lock.known &&
				    may_concern(site, giving);
	reached[at] = true;
	routine_spread(routine, reached, gives);
	if (gives[at] || !reached[giving->node])
		return false;
	array_each(site, sites)
		if (reached[site->node] && site->call->effect != LOCK_GIVES &&
		    may_concern(site, giving))
			return false;
	array_each(node, &routine->nodes) {
		size_t index = (size_t)(node - routine->nodes.items);

		if (reached[index] && !gives[index] &&
		    (node->leaves ||
		     (giving->call->family != FAMILY_CRITICAL &&
		      !lock_call_named(node->callee.name) && lasting_effect(analysis, node))))
			return false;
	}
	return true;
}

void frame_named_locks(struct program *program, const struct frame *frame, address_list *out)
{
	struct routine *routine;
	const struct node *node = routine_frame_node(program, frame, &routine);
	AUTO_ARRAY site_list sites = node ? list_sites(routine) : (site_list){ 0 };

	if (sites.count)
		find_locks_ahead(program, routine, frame, (uint32_t)(node - routine->nodes.items),
				 &sites);
	array_each(site, &sites)
		if (site->lock.known)
			array_add(out, site->lock.value);
}

void frame_held_locks(struct lock_analysis *analysis, const struct frame *frame, uint64_t awaited,
		      address_list *out)
{
	struct routine *routine;
	const struct node *node = routine_frame_node(analysis->program, frame, &routine);
	AUTO_ARRAY site_list sites = node ? list_sites(routine) : (site_list){ 0 };

	if (!sites.count)
		return;

	uint32_t at = (uint32_t)(node - routine->nodes.items);

	locks_taken_before(analysis, routine, at, frame, awaited, out);
	array_each(site, &sites)
		if (site->node == at && !site->lock.known && awaited)
			site->lock = known(awaited);
	find_locks_ahead(analysis->program, routine, frame, at, &sites);
	array_each(site, &sites)
		if (site->call->effect == LOCK_GIVES && site->lock.known &&
		    site->lock.value != awaited &&
		    is_given_up_ahead(analysis, routine, &sites, site, at))
			array_add(out, site->lock.value);
}

void lock_analysis_free(struct lock_analysis *analysis)
{
	map_free(&analysis->effects, NULL);
	map_free(&analysis->taken, NULL);
	arena_free(&analysis->arena);
}
