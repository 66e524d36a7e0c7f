#include "lib/code/held_locks.h"

#include "lib/code/taken_locks.h"

/* One call that takes or gives a lock. */
struct site {
	uint32_t node;
	const struct lock_call *call;
	struct maybe lock;
};

typedef ARRAY(struct site) site_list;

static bool may_concern(const struct site *site, const struct site *other)
{
	return site->call->family == other->call->family &&
	       (!site->lock.known || site->lock.value == other->lock.value);
}

struct survey {
	struct lock_analysis *analysis;
	const struct routine *routine;
	site_list sites;
};

static void note_site(void *context, const struct node *node, const struct tracker *tracker)
{
	struct survey *survey = context;
	const struct lock_call *call = lock_call_of(survey->analysis, node);

	if (!call)
		return;

	struct maybe lock = lock_of_call(survey->analysis, node, tracker);

	array_add(&survey->sites, (uint32_t)(node - survey->routine->nodes.items), call,
		  !lock.known && lock_call_named(node->callee.name)
			  ? node->arguments[call->argument]
			  : lock);
}

/* The calls from node `at` on, with their locks as the frame's values give them. */
static site_list sites_ahead(struct lock_analysis *analysis, const struct routine *routine,
			     const struct frame *frame, uint32_t at)
{
	struct survey survey = { analysis, routine };
	struct tracker tracker = tracker_at_frame(frame);

	routine_visit_calls(analysis->program, routine, at, &tracker, note_site, &survey);
	return survey.sites;
}

static bool uses_locks(struct lock_analysis *analysis, const struct routine *routine)
{
	array_each(node, &routine->nodes)
		if (lock_call_of(analysis, node))
			return true;
	return false;
}

/* No path may leave the function, or take the lock, before it gives it up. */
static bool is_given_up_ahead(struct lock_analysis *analysis, const struct routine *routine,
			      const site_list *sites, const struct site *giving, uint32_t at,
			      unsigned harmless)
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
		     (giving->call->family != FAMILY_CRITICAL && !lock_call_of(analysis, node) &&
		      lasting_effect(analysis, node) & ~harmless)))
			return false;
	}
	return true;
}

void frame_named_locks(struct lock_analysis *analysis, const struct frame *frame, address_list *out)
{
	struct routine *routine;
	const struct node *node = routine_frame_node(analysis->program, frame, &routine);
	AUTO_ARRAY site_list sites = node ? sites_ahead(analysis, routine, frame,
							(uint32_t)(node - routine->nodes.items))
					  : (site_list){ 0 };

	array_each(site, &sites)
		if (site->lock.known)
			array_add(out, site->lock.value);
}

void frame_held_locks(struct lock_analysis *analysis, const struct frame *frame, uint64_t awaited,
		      address_list *out)
{
	struct routine *routine;
	const struct node *node = routine_frame_node(analysis->program, frame, &routine);

	if (!node || !uses_locks(analysis, routine))
		return;

	uint32_t at = (uint32_t)(node - routine->nodes.items);
	AUTO_ARRAY site_list sites = sites_ahead(analysis, routine, frame, at);

	/* If the function has taken a lock itself, no unseen code took the one that it gives up. */
	unsigned harmless =
		locks_taken_before(analysis, routine, at, frame, awaited, out) ? LOCK_UNSEEN : 0;

	array_each(site, &sites)
		if (site->node == at && !site->lock.known && awaited)
			site->lock = known(awaited);
	array_each(site, &sites)
		if (site->call->effect == LOCK_GIVES && site->lock.known &&
		    site->lock.value != awaited &&
		    is_given_up_ahead(analysis, routine, &sites, site, at, harmless))
			array_add(out, site->lock.value);
}

void lock_analysis_free(struct lock_analysis *analysis)
{
	map_free(&analysis->effects, NULL);
	map_free(&analysis->helpers, NULL);
	map_free(&analysis->taken, NULL);
	arena_free(&analysis->arena);
}
