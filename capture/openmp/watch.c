#include "capture/openmp/watch.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"

#include <unistd.h>

#define WATCH_TIME (500 * MILLISECOND)
#define MICROSECONDS_BETWEEN_LOOKS 2000
/* A new team can look just like an earlier one at the same address. */
#define FEWEST_LOOKS 16

/* If nothing in the process can go on by itself, the snapshot alone proves the hang. */
static bool something_can_move(const struct openmp *openmp, const struct device *host)
{
	struct map waiting = { 0 };
	bool found = false;

	/* A thread that waits for tasks may find one to run. */
	array_each(thread, &openmp->threads)
		if ((*thread)->wait && (*thread)->wait != OMP_TASKWAIT)
			map_put(&waiting, (*thread)->thread->tid, *thread);
	array_each(thread, &host->threads) {
		if (!found && !map_get(&waiting, thread->tid)) {
			struct blockage blockage = thread_blockage(openmp->program, thread);

			found = !blockage.syscall || blockage.timed;
		}
	}
	map_free(&waiting, NULL);
	return found;
}

/* Then even a healthy team stands still. */
static bool is_stopped(const struct device *host)
{
	array_each(thread, &host->threads)
		if (text_equal(thread->state, "stopped"))
			return true;
	return false;
}

static bool may_be_held_up(const struct omp_region *region)
{
	uint32_t held = 0;

	for (uint32_t i = 0; i < region->team_size; i++) {
		const struct omp_thread *member = region->members[i];

		held += member && member->region == region && omp_wait_is_barrier(member->wait);
	}
	return region->team_size > 1 && 2 * held >= region->team_size;
}

static void drop_those_that_moved(const struct openmp *openmp, struct snapshot *snapshot)
{
	size_t kept = 0;

	array_each(stall, &snapshot->stalls) {
		array_each(runtime, &openmp->runtimes) {
			const struct omp_region *region =
				map_get(&(*runtime)->regions, stall->team);

			if (region && region->fingerprint == stall->fingerprint) {
				snapshot->stalls.items[kept++] = *stall;
				break;
			}
		}
	}
	snapshot->stalls.count = kept;
}

void openmp_watch(struct snapshot *snapshot, const address_list *runtimes, const extent_list *live,
		  uint64_t released_at)
{
	const struct device *host = snapshot_host(snapshot);
	struct space space = *snapshot_host_space(snapshot);
	struct catalog catalog = { 0 };

	space.modules = (typeof(space.modules)){ 0 }; /* to open the others would take long */
	array_each(start, runtimes)
		array_push(&space.modules,
			   *range_find(&snapshot_host_space(snapshot)->modules, *start));

	struct program *program = program_create(&catalog, snapshot, host, &space);
	struct openmp *openmp = openmp_find(program);

	openmp_read(openmp, host, 0);
	array_each(region, &openmp->regions)
		if (may_be_held_up(*region))
			array_add(&snapshot->stalls, (*region)->team, (*region)->fingerprint);
	if (snapshot->stalls.count && (is_stopped(host) || !something_can_move(openmp, host)))
		snapshot->stalls.count = 0;
	space.memory = *live;
	for (int looks = 0; snapshot->stalls.count &&
			    (looks < FEWEST_LOOKS || clock_now() - released_at < WATCH_TIME);
	     looks++) {
		usleep(looks ? MICROSECONDS_BETWEEN_LOOKS : 0);
		program_forget_memory(program);
		openmp_read(openmp, host, 0);
		drop_those_that_moved(openmp, snapshot);
	}
	array_each(stall, &snapshot->stalls)
		stall->duration = clock_now() - released_at;
	openmp_destroy(openmp);
	program_destroy(program);
	catalog_free(&catalog);
	array_free(&space.modules);
}

struct maybe openmp_stall(const struct omp_region *region)
{
	array_each(stall, &region->runtime->openmp->program->snapshot->stalls)
		if (stall->team == region->team && stall->fingerprint == region->fingerprint)
			return known(stall->duration);
	return (struct maybe){ 0 };
}
