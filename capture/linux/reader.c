#include "capture/linux/reader.h"

#include "capture/linux/completion.h"
#include "capture/linux/fork.h"
#include "capture/linux/fork_rules.h"
#include "capture/linux/handover.h"
#include "capture/linux/live_view.h"
#include "capture/linux/moment.h"
#include "capture/linux/precopy_rules.h"
#include "capture/linux/process.h"
#include "capture/linux/selection.h"
#include "capture/linux/stacks.h"
#include "capture/linux/storage.h"
#include "capture/linux/survey.h"
#include "capture/linux/survivor.h"
#include "capture/linux/threads.h"

#include <inttypes.h>

/* To follow this many OpenMP tasks, or one for each so many bytes, takes as long as a fork. */
#define TASKS_WORTH_A_FORK 1024
#define BYTES_FORKED_PER_TASK (256 * KIB)

static struct error *stop(struct capture *capture)
{
	struct target *target = &capture->target;

	TRY(tracer_stop(&capture->tracer, target, &capture->snapshot->arena));

	const struct tracee *held = tracer_first_stopped(&capture->tracer);

	return held ? target_refresh(target, held->tid) : NULL;
}

static struct error *describe(struct capture *capture)
{
	struct snapshot *snapshot = capture->snapshot;

	process_read(&capture->target, snapshot);
	TRY(threads_read(&capture->tracer, snapshot));
	occasion_record(capture->request->occasion, snapshot);
	return NULL;
}

static void release(struct capture *capture)
{
	bool holds = capture->tracer.tracees.items;

	if (occasion_holds_process(capture->request->occasion))
		tracer_leave_stopped(&capture->tracer);
	else
		tracer_release(&capture->tracer);
	capture->history->pause += holds ? capture->tracer.pause : 0;
	handover_return(capture->handover);
}

static struct error *select_regions(struct capture *capture, const struct target *from,
				    bool (*wanted)(const struct region *), extent_list *out)
{
	return selection_choose(from, &capture->regions, capture->snapshot, wanted,
				capture->stacks_only ? &capture->wanted : NULL, out);
}

/* After each copy that is made during the stop. */
static struct error *confirm(struct capture *capture, const extent_list *copied)
{
	return moment_confirm(&capture->target, &capture->regions,
			      capture->stacks_only ? &capture->wanted : NULL, copied,
			      capture->snapshot);
}

static bool find_essentials(struct capture *capture, const struct target *from, size_t task_limit)
{
	live_view_refresh(capture->essentials.view, from, &capture->regions);

	bool whole = essentials_find(&capture->essentials, snapshot_host(capture->snapshot),
				     task_limit, &capture->wanted);

	range_list_merge(&capture->wanted, capture->snapshot->page_size);
	return whole;
}

/* Sets `whole` unless there are so many tasks that they are better followed in a fork. */
static struct error *find_wanted(struct capture *capture, bool *whole)
{
	struct snapshot *snapshot = capture->snapshot;
	size_t worth_a_fork = to_size(MAX(TASKS_WORTH_A_FORK, fork_shared_size(&capture->target) /
								      BYTES_FORKED_PER_TASK));

	TRY(regions_update(capture->target.directory, &snapshot->arena, &capture->regions));
	stacks_find(&capture->tracer, &capture->regions, snapshot_host(snapshot), &capture->wanted);
	*whole = find_essentials(capture, &capture->target,
				 capture->why_frozen ? OMP_TASK_LIMIT
						     : MIN(worth_a_fork, OMP_TASK_LIMIT)) ||
		 capture->why_frozen;
	if (*whole)
		capture->why_frozen = ONLY_STACKS;
	return NULL;
}

static struct error *copy_frozen(struct capture *capture, bool wanted_is_whole)
{
	struct snapshot *snapshot = capture->snapshot;

	snapshot->method = arena_format(&snapshot->arena, "freeze: %s", capture->why_frozen);
	if (!capture->stacks_only)
		TRY(regions_read(capture->target.directory, &snapshot->arena, &capture->regions));
	else if (!wanted_is_whole)
		find_essentials(capture, &capture->target, OMP_TASK_LIMIT);
	TRY(select_regions(capture, &capture->target, NULL,
			   &snapshot_host_space(snapshot)->memory));
	regions_publish(&capture->regions, snapshot);
	return storage_save(capture, true)
		       ?: confirm(capture, &snapshot_host_space(snapshot)->memory);
}

/* Any other memory is missing from a fork, or goes on changing in it. */
static bool fork_preserves(const struct region *region)
{
	return region_is_anonymous(region) && !(region->traits & REGION_NOT_INHERITED);
}

static bool fork_loses(const struct region *region)
{
	return !fork_preserves(region);
}

/* Leaves `why_frozen` set if there is no fork after all. */
static struct error *try_fork(struct capture *capture, extent_list *set_aside, pid_t *copy)
{
	const struct target *target = &capture->target;
	struct snapshot *snapshot = capture->snapshot;
	const char **why = &capture->why_frozen;
	size_t problems = snapshot->problems.count;
	struct fork_result result;

	TRY(regions_update(target->directory, &snapshot->arena, &capture->regions));
	*why = survey_fork_rules(capture);
	*why = *why ?: fork_rules_for_files(snapshot);
	*why = *why ?: fork_rules_for_threads(&capture->tracer);
	*why = *why ?: fork_rules_for_regions(&capture->regions);
	*why = *why ?: loan_find_thread(&capture->loan, &capture->tracer, &capture->regions);
	if (*why)
		return NULL;
	TRY(select_regions(capture, target, fork_loses, set_aside));
	if (extents_stored_size(set_aside) > fork_shared_size(target)) {
		*why = "a fork would not preserve most of its memory";
	} else {
		TRY(fork_target(target, &capture->loan, loan_thread(&capture->loan, snapshot),
				&result));
		*why = result.obstacle;
		*copy = result.copy;
		capture->regions.counts_are_current = false; /* every page is now shared */
	}
	if (*why) {
		snapshot->problems.count = problems;
		return NULL;
	}
	return storage_stash(capture, set_aside) ?: confirm(capture, set_aside);
}

/* `copied` is NULL if the copy has no such mapping. */
static bool copy_agrees(const struct region *region, const struct region *copied)
{
	if (!copied)
		return fork_loses(region);

	unsigned gained = copied->traits & ~region->traits;

	return !(gained & (REGION_DONT_DUMP | REGION_NOT_INHERITED)) &&
	       range_covers(copied->mapping.range, region->mapping.range);
}

/* The traits were read before the stop. The copy has them as they were during it. */
static struct error *check_traits(struct capture *capture)
{
	AUTO_ARRAY struct regions copied = { 0 };

	TRY(regions_read(capture->copy.directory, &capture->snapshot->arena, &copied));
	array_each(region, &capture->regions.list) {
		const struct region *same = range_find(&copied.list, region->mapping.range.start);

		capture->again |= !copy_agrees(region, same);
	}
	return NULL;
}

static struct error *copy_forked(struct capture *capture, pid_t copy, const extent_list *set_aside)
{
	struct snapshot *snapshot = capture->snapshot;
	extent_list *memory = &snapshot_host_space(snapshot)->memory;

	snapshot->method = arena_format(
		&snapshot->arena, "copy-on-write: %" PRIu64 " MiB would have made a long stop",
		survey_size(capture) / MIB);
	TRY(fork_open_copy(copy, &capture->loan, &capture->copy));
	capture->history->has_forked = true;
	TRY(check_traits(capture));
	if (capture->again)
		return NULL;
	if (capture->stacks_only) {
		snapshot->method =
			"copy-on-write: its many OpenMP tasks would have made a long stop";
		find_essentials(capture, &capture->copy, OMP_TASK_LIMIT);
	}
	TRY(select_regions(capture, &capture->copy, fork_preserves, memory));
	TRY(moment_confirm_life(&capture->copy));
	array_each(extent, set_aside)
		array_push(memory, *extent);
	memory_sort(memory);
	regions_publish(&capture->regions, snapshot);
	return storage_save(capture, false);
}

static struct error *copy_memory(struct capture *capture)
{
	AUTO_ARRAY extent_list set_aside = { 0 };
	pid_t copy = 0;
	bool wanted_is_whole = false;
	struct error *error = describe(capture);

	if (!error && capture->stacks_only)
		error = find_wanted(capture, &wanted_is_whole);
	if (!error && !capture->why_frozen)
		error = try_fork(capture, &set_aside, &copy);
	if (!error && !copy)
		error = copy_frozen(capture, wanted_is_whole);
	if (!error)
		cohort_meet(capture->request->member, COHORT_COPIED, capture->snapshot);
	release(capture);
	if (!error && copy)
		error = copy_forked(capture, copy, &set_aside);
	if (!error && copy && !capture->again)
		error = complete_snapshot(capture);

	return error;
}

static struct error *copy_changes(struct capture *capture)
{
	struct snapshot *snapshot = capture->snapshot;
	struct precopy *precopy = &capture->precopy;
	extent_list *memory = &snapshot_host_space(snapshot)->memory;
	AUTO_ARRAY extent_list ahead = { 0 };

	snapshot->method = arena_format(&snapshot->arena,
					"pre-copy: %" PRIu64 " MiB would have made a long stop",
					precopy->size / MIB);
	precopy_confirm(precopy, &capture->tracer);
	if (!precopy->is_fit)
		return NULL;
	TRY(describe(capture));
	TRY(precopy_settle(precopy, &snapshot->arena));
	TRY(select_regions(capture, &capture->target, NULL, memory));
	regions_publish(&capture->regions, snapshot);
	precopy_divide(precopy, memory, &ahead);
	TRY(storage_stash(capture, memory));
	TRY(confirm(capture, memory));
	array_each(extent, &ahead)
		array_push(memory, *extent);
	return NULL;
}

/* Runs on a thread of its own; see tracer.h. */
static void trace(void *argument)
{
	struct capture *capture = argument;

	capture->error = stop(capture);
	survivor_become_mortal();
	if (!capture->error)
		cohort_meet(capture->request->member, COHORT_STOPPED, capture->snapshot);
	capture->error = capture->error ?: capture->during_stop(capture);
	release(capture);
}

static struct error *stop_for(struct capture *capture, struct error *(*work)(struct capture *))
{
	handover_end(&capture->handover);
	capture->handover = handover_begin(&capture->target);
	cohort_meet(capture->request->member, COHORT_READY, capture->snapshot);
	capture->during_stop = work;
	return survivor_run(&capture->target, trace, capture) ?: capture->error;
}

static struct error *begin_precopy(struct capture *capture)
{
	return precopy_begin(&capture->precopy, &capture->tracer);
}

static struct error *confirm_precopy(struct capture *capture)
{
	precopy_confirm(&capture->precopy, &capture->tracer);
	return NULL;
}

/* It needs a plain file to copy to, and a moment of its own choice for the last stop. */
static bool may_copy_ahead(const struct capture *capture)
{
	const struct capture_request *request = capture->request;

	return !capture->history->has_copied_ahead && !capture->history->has_forked &&
	       !request->freeze && !capture->stacks_only && request->core >= 0 && !request->codec &&
	       !request->member && !request->occasion && precopy_suits_process(&capture->target);
}

static struct error *copy_ahead(struct capture *capture)
{
	struct precopy *precopy = &capture->precopy;

	TRY(storage_check_plain(capture, &snapshot_host_space(precopy->draft)->memory));
	TRY(stop_for(capture, begin_precopy));
	if (precopy->is_fit)
		TRY(precopy_protect(precopy));
	if (precopy->is_fit)
		TRY(stop_for(capture, confirm_precopy));
	if (precopy->is_fit)
		TRY(precopy_copy(precopy));
	if (precopy->is_fit)
		TRY(stop_for(capture, copy_changes));
	if (precopy->is_fit)
		precopy_check(precopy);
	precopy_end(precopy);
	capture->again = !precopy->is_fit;
	if (capture->again)
		return NULL;
	memory_sort(&snapshot_host_space(capture->snapshot)->memory);
	return core_write_memory(&capture->writer, capture->snapshot) ?: complete_snapshot(capture);
}

static struct error *attempt(struct capture *capture)
{
	struct snapshot *snapshot = capture->snapshot;

	TRY(target_open(capture->request->pid, &capture->target));
	machine_read(snapshot);
	survey_target(capture);
	if (capture->request->occasion) { /* this thread is its tracer, and takes no signals */
		capture->during_stop = copy_memory;
		trace(capture);
		return capture->error ?: complete_snapshot(capture);
	}
	if (may_copy_ahead(capture) && precopy_plan(&capture->precopy)) {
		capture->history->has_copied_ahead = true;
		return copy_ahead(capture);
	}
	/* After a fork it would lose more time to page faults than the stop takes. */
	if (capture->precopy.is_swept)
		capture->why_frozen = capture->why_frozen ?: "it keeps rewriting its memory";
	TRY(stop_for(capture, copy_memory));
	/* A fork has finished already, since its copy lasts only as long as the tracing thread. */
	return capture->why_frozen ? complete_snapshot(capture) : NULL;
}

/* Leaves `ret` NULL if another attempt is needed. */
static struct error *capture_once(const struct capture_request *request, struct history *history,
				  struct snapshot **ret)
{
	struct capture capture = {
		.history = history,
		.request = request,
		.snapshot = snapshot_create(),
		.why_frozen = history->has_forked ? "its mappings changed as it forked" : NULL,
		.target = TARGET_CLOSED,
		.copy = TARGET_CLOSED,
		.handover = -1,
		.precopy = { &capture.target, &capture.regions, &capture.loan, &capture.writer,
			     history->draft, .tracking = -1 },
		.writer = { request->core, request->progress, request->codec },
	};
	struct error *error = attempt(&capture);

	precopy_end(&capture.precopy);
	handover_end(&capture.handover);
	if (!error && capture.again)
		error = core_write_anew(&capture.writer);
	target_close(&capture.target);
	target_close(&capture.copy);
	array_free(&capture.regions.list);
	array_free(&capture.wanted);
	array_free(&capture.writer.ahead);
	essentials_free(&capture.essentials);
	if (error || capture.again)
		snapshot_destroy(capture.snapshot);
	else
		*ret = capture.snapshot;
	return error;
}

struct error *linux_capture(const struct capture_request *request, struct snapshot **ret)
{
	struct history history = { .draft = snapshot_create() };
	struct snapshot *snapshot = NULL;
	struct error *error = NULL;

	while (!error && !snapshot)
		error = capture_once(request, &history, &snapshot);
	snapshot_destroy(history.draft);
	if (snapshot)
		*ret = snapshot;
	return error;
}
