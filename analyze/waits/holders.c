/* Gives an owner to each awaited lock that records none, if exactly one thread's code holds it. */
#include "analyze/waits/waits.h"
#include "capture/openmp/libomp.h"

struct claim {
	struct actor *actor;
	uint64_t lock;
	bool contested;
};

static uint64_t key_of(const struct wait *wait)
{
	if (wait->unnamed || wait->kind == WAIT_ATOMIC)
		return wait->unnamed ? UNNAMED_CRITICAL : ATOMIC_SECTION;
	return wait->address || !wait->omp ? wait->address : wait->omp->inner_lock;
}

static bool lacks_owner(const struct wait *wait)
{
	return !wait->owner && key_of(wait) &&
	       (wait->kind == WAIT_LOCK || wait->kind == WAIT_CRITICAL ||
		wait->kind == WAIT_ATOMIC || wait->kind == WAIT_SPINLOCK ||
		wait->kind == WAIT_RWLOCK);
}

static void stake(struct claim *claim, struct actor *actor, uint64_t lock)
{
	if (claim && claim->actor)
		claim->contested |= claim->actor != actor;
	else if (claim)
		*claim = (struct claim){ actor, lock };
}

static void stake_claims(const struct wait *wait, struct lock_analysis *analysis,
			 const struct map *claims)
{
	struct actor *actor = wait->actor;
	AUTO_ARRAY address_list held = { 0 };

	array_each(frame, &actor->trace.frames)
		if (frame >= wait->excursion.end && frame_layer(actor, frame) == LAYER_PROGRAM)
			frame_held_locks(analysis, frame,
					 wait->address || wait->unnamed ? key_of(wait) : 0, &held);
	array_each(lock, &held) {
		stake(map_get(claims, *lock), actor, *lock);
		array_each(runtime, &actor->input->openmp->runtimes)
			if ((*runtime)->reader == &libomp_reader && (*runtime)->layout)
				stake(map_get(claims, libomp_inner_lock(*runtime, *lock)), actor,
				      *lock);
	}
}

void infer_holders(const struct inquiry *inquiry)
{
	struct wait *end = inquiry->waits + inquiry->count;
	struct map claims = { 0 };

	for (const struct wait *wait = inquiry->waits; wait < end; wait++)
		if (lacks_owner(wait) && !map_get(&claims, key_of(wait)))
			map_put(&claims, key_of(wait), NEW(struct claim));
	for (const struct wait *wait = inquiry->waits; wait < end && claims.count; wait++)
		stake_claims(wait, inquiry->locks, &claims);
	for (struct wait *wait = inquiry->waits; wait < end; wait++) {
		const struct claim *claim =
			lacks_owner(wait) ? map_get(&claims, key_of(wait)) : NULL;

		/* Readers share a lock, and a writer waits for each of them. */
		if (claim && claim->actor && (!claim->contested || wait->kind == WAIT_RWLOCK)) {
			wait->owner = claim->actor;
			wait->inferred = true;
			if (wait->kind == WAIT_LOCK)
				wait->address = claim->lock;
		}
	}
	map_free(&claims, free);
}
