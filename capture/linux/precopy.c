#include "capture/linux/precopy.h"

#include "capture/linux/direct_memory.h"
#include "capture/linux/fork_rules.h"
#include "capture/linux/headroom.h"
#include "capture/linux/pages.h"
#include "capture/linux/precopy_rules.h"
#include "capture/linux/process.h"
#include "capture/linux/selection.h"
#include "capture/linux/threads.h"
#include "capture/linux/tracking.h"
#include "lib/base/file.h"
#include "lib/base/workers.h"

#include <stdatomic.h>

#define SMALLEST_TRACKED (64 * KIB)
/* To copy this share of the memory takes about half as long as a fork. */
#define ALLOWED_SHARE 32
#define SMALLEST_ALLOWANCE (4 * MIB)
/* Each separate run of pages takes as long as this much more. */
#define COST_OF_A_RUN (8 * KIB)
/* The changes are counted after this share of the copy, and whenever that has doubled. */
#define FIRST_COUNT_SHARE 16

static bool can_be_tracked(const struct region *region)
{
	return region_is_anonymous(region) && region->mapping.flags & MAPPING_READ &&
	       !(region->traits & ~(unsigned)REGION_NOT_INHERITED);
}

static bool is_worth_tracking(const struct region *region)
{
	return can_be_tracked(region) && region->resident >= region->shared + SMALLEST_TRACKED;
}

/* It may fail only because the process is changing, so the stop is left to report that. */
static bool succeeded(struct error *error)
{
	bool fine = !error;

	error_free(error);
	return fine;
}

/* The survey may have read them. */
static bool have_regions(struct precopy *precopy)
{
	return precopy->regions->list.count ||
	       (precopy_has_few_mappings(precopy->target) &&
		succeeded(regions_read(precopy->target->directory, &precopy->draft->arena,
				       precopy->regions)));
}

bool precopy_plan(struct precopy *precopy)
{
	const struct target *target = precopy->target;
	struct regions *regions = precopy->regions;
	struct snapshot *draft = precopy->draft;
	extent_list *memory = &snapshot_host_space(draft)->memory;

	machine_read(draft);
	process_read(target, draft);
	if (!tracking_is_available() || !have_regions(precopy) ||
	    !precopy_suits_contents(target, regions, draft) ||
	    loan_find_code(precopy->loan, target, regions) ||
	    !succeeded(selection_choose(target, regions, draft, NULL, NULL, memory)))
		return false;
	regions_publish(regions, draft);
	array_each(extent, memory)
		if (extent->source &&
		    is_worth_tracking(range_find(&regions->list, extent->range.start)))
			range_list_add(&precopy->copied, extent->range);
	precopy->size = fork_shared_size(target);
	precopy->allowance = MAX(precopy->size / ALLOWED_SHARE, SMALLEST_ALLOWANCE);
	precopy->room = MIN(2 * precopy->allowance, headroom_for_output());
	precopy->untracked = extents_stored_size(memory) - range_list_size(&precopy->copied);

	uint64_t left = precopy->untracked;

	array_each(region, &regions->list)
		left += is_worth_tracking(region) ? region->shared + region->swapped : 0;
	if (!precopy->copied.count || left > precopy->allowance ||
	    !precopy_suits_code(target, regions, draft))
		return false;

	enum pace pace = precopy_measure_pace(target, &precopy->copied);

	precopy->is_fit = pace == PACE_SLOW;
	precopy->is_swept = pace == PACE_SWEEPING;
	return precopy->is_fit;
}

static bool holds_copied(const struct precopy *precopy, const struct region *region)
{
	return range_list_meets(&precopy->copied, region->mapping.range);
}

struct error *precopy_begin(struct precopy *precopy, const struct tracer *tracer)
{
	struct snapshot *draft = precopy->draft;
	AUTO_ARRAY range_list tracked = { 0 };

	TRY(threads_read(tracer, draft));
	TRY(regions_update(precopy->target->directory, &draft->arena, precopy->regions));
	if (!fork_rules_for_threads(tracer) &&
	    !loan_find_thread(precopy->loan, tracer, precopy->regions))
		TRY(tracking_open(precopy->target, precopy->loan, loan_thread(precopy->loan, draft),
				  &precopy->tracking));
	array_each(region, &precopy->regions->list)
		if (can_be_tracked(region) && holds_copied(precopy, region) &&
		    tracking_add(precopy->tracking, region))
			range_list_add(&tracked, region->mapping.range);

	uint64_t planned = range_list_size(&precopy->copied);

	range_list_keep(&precopy->copied, &tracked);
	precopy->untracked += planned - range_list_size(&precopy->copied);
	precopy->is_fit = tracked.count && precopy->untracked <= precopy->allowance;
	return NULL;
}

struct error *precopy_protect(struct precopy *precopy)
{
	AUTO_ARRAY range_list protected = { 0 };
	uint64_t planned = range_list_size(&precopy->copied);

	array_each(region, &precopy->regions->list)
		if (holds_copied(precopy, region))
			TRY(pages_protect(precopy->target->pagemap, region->mapping.range,
					  &protected));
	range_list_keep(&precopy->copied, &protected);
	precopy->untracked += planned - range_list_size(&precopy->copied);
	precopy->is_fit = precopy->untracked <= precopy->allowance;
	return NULL;
}

void precopy_confirm(struct precopy *precopy, const struct tracer *tracer)
{
	precopy->is_fit = !fork_rules_for_threads(tracer);
}

/* Whatever can still write to a page that it pinned before its protection is there to see now. */
static bool still_suits(const struct precopy *precopy)
{
	const struct target *target = precopy->target;
	struct snapshot *now = snapshot_create();

	process_read(target, now);

	bool suits = succeeded(regions_update(target->directory, &precopy->draft->arena,
					      precopy->regions)) &&
		     precopy_suits_contents(target, precopy->regions, now);

	snapshot_destroy(now);
	return suits;
}

/* Whether what the last stop would now have to copy is within the allowance. */
static bool keeps_up(const struct precopy *precopy)
{
	AUTO_ARRAY range_list unchanged = { 0 };
	AUTO_FREE char *status = file_read(precopy->target->directory, "status", NULL);
	uint64_t size = proc_number(status, "RssAnon") + proc_number(status, "VmSwap");
	uint64_t left = precopy->untracked + size - MIN(size, precopy->size);

	array_each(region, &precopy->regions->list)
		if (holds_copied(precopy, region))
			error_free(pages_find_tracked(precopy->target->pagemap,
						      region->mapping.range, NULL, &unchanged));
	range_list_keep(&unchanged, &precopy->copied);
	left += range_list_size(&precopy->copied) - range_list_size(&unchanged);
	left += COST_OF_A_RUN * (unchanged.count - MIN(unchanged.count, precopy->copied.count));
	return left <= precopy->allowance;
}

/* The running process, which ends early once the copy is not worth going on with. */
struct moving_source {
	struct source source;
	const struct precopy *precopy;
	_Atomic uint64_t done, next_count, missed;
	_Atomic bool given_up;
};

static ssize_t read_moving(const struct source *source, void *data, size_t size, uint64_t address)
{
	struct moving_source *moving = (struct moving_source *)source;
	const struct precopy *precopy = moving->precopy;
	uint64_t due = moving->next_count;
	size_t got = direct_memory_read_own(precopy->target, data, size, address);

	moving->done += got;
	moving->missed += got ? 0 : precopy->draft->page_size;
	if (moving->missed > precopy->allowance ||
	    (moving->done >= due &&
	     atomic_compare_exchange_strong(&moving->next_count, &due,
					    2 * due + precopy->allowance) &&
	     !keeps_up(precopy)))
		moving->given_up = true;
	return moving->given_up ? 0 : (ssize_t)got ?: -1;
}

struct error *precopy_copy(struct precopy *precopy)
{
	struct moving_source moving = { { read_moving, .fd = -1 },
					precopy,
					.next_count = precopy->size / FIRST_COUNT_SHARE };
	AUTO_ARRAY range_list missed = { 0 };

	precopy->is_fit = still_suits(precopy);
	if (!precopy->is_fit)
		return NULL;

	struct error *error = core_write_ahead(precopy->writer, precopy->draft, &moving.source,
					       &precopy->copied, &missed);

	if (error && !moving.given_up)
		return error;
	error_free(error);
	range_list_remove(&precopy->copied, &missed);
	precopy->untracked += moving.missed;
	precopy->is_fit = !moving.given_up && keeps_up(precopy);
	return NULL;
}

static bool lie_as_before(const struct regions *regions, const range_list *before)
{
	bool same = regions->list.count == before->count;

	for (size_t i = 0; same && i < before->count; i++)
		same = !range_compare(&regions->list.items[i], &before->items[i]);
	return same;
}

/*
 * Traits take long to read. They can be checked after the stop if the mappings will still be there,
 * which is likely if none has changed during the copy.
 */
static struct error *update_regions(const struct precopy *precopy, struct arena *arena)
{
	struct regions *regions = precopy->regions;
	AUTO_ARRAY range_list before = { 0 };

	array_each(region, &regions->list)
		array_push(&before, region->mapping.range);
	TRY(regions_update(precopy->target->directory, arena, regions));
	return regions->counts_are_current || lie_as_before(regions, &before)
		       ? NULL
		       : regions_read(precopy->target->directory, arena, regions);
}

struct error *precopy_settle(struct precopy *precopy, struct arena *arena)
{
	struct regions *regions = precopy->regions;

	TRY(update_regions(precopy, arena));
	array_each(region, &regions->list) {
		if (!region_is_anonymous(region) ||
		    !tracking_covers(precopy->tracking, precopy->target, region))
			continue;
		region->traits = (region->traits & ~(unsigned)REGION_USERFAULT) | REGION_TRACKED;
		TRY(pages_find_tracked(precopy->target->pagemap, region->mapping.range,
				       &precopy->in_use, &precopy->unchanged));
	}
	regions->in_use = &precopy->in_use;
	range_list_keep(&precopy->unchanged, &precopy->copied);
	return NULL;
}

void precopy_divide(const struct precopy *precopy, extent_list *memory, extent_list *ahead)
{
	array_each(extent, memory)
		if (extent->source)
			memory_add_parts(ahead,
					 &(struct extent){ extent->range, &core_written_ahead },
					 &precopy->unchanged);
	memory_remove(memory, &precopy->unchanged);
}

static bool still_agrees(const struct region *region, const struct region *now)
{
	unsigned decisive = REGION_DONT_DUMP | REGION_DEVICE |
			    (region->traits & REGION_TRACKED ? 0 : REGION_USERFAULT);

	return now && !range_compare(region, now) && !((region->traits ^ now->traits) & decisive);
}

static void check_traits(struct precopy *precopy)
{
	AUTO_ARRAY struct regions now = { 0 };

	if (precopy->regions->counts_are_current)
		return;
	error_free(regions_read(precopy->target->directory, &precopy->draft->arena, &now));
	array_each(region, &precopy->regions->list)
		precopy->is_fit &=
			still_agrees(region, range_find(&now.list, region->mapping.range.start));
}

static void stop_tracking(struct precopy *precopy)
{
	close_pointee(&precopy->tracking);
	precopy->tracking = -1;
}

static void check_or_stop(void *precopy, size_t index)
{
	(index ? stop_tracking : check_traits)(precopy);
}

/* Each of the two walks all the page tables. */
void precopy_check(struct precopy *precopy)
{
	workers_for_each(2, 2, check_or_stop, precopy);
}

void precopy_end(struct precopy *precopy)
{
	stop_tracking(precopy);
	array_free(&precopy->copied);
	array_free(&precopy->in_use);
	array_free(&precopy->unchanged);
}
