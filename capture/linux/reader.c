#include "capture/linux/reader.h"

#include "capture/bundle.h"
#include "capture/chapel/chapel.h"
#include "capture/dumps.h"
#include "capture/epiphany/epiphany.h"
#include "capture/essentials.h"
#include "capture/gpu/gpu.h"
#include "capture/linux/fork.h"
#include "capture/linux/fork_rules.h"
#include "capture/linux/handover.h"
#include "capture/linux/headroom.h"
#include "capture/linux/live_view.h"
#include "capture/linux/mapped_files.h"
#include "capture/linux/moment.h"
#include "capture/linux/peers.h"
#include "capture/linux/precopy.h"
#include "capture/linux/precopy_rules.h"
#include "capture/linux/process.h"
#include "capture/linux/selection.h"
#include "capture/linux/stacks.h"
#include "capture/linux/survivor.h"
#include "capture/linux/threads.h"
#include "capture/openmp/watch.h"
#include "lib/base/file.h"
#include "lib/snapshot/core_write.h"
#include "lib/snapshot/memory_copy.h"
#include "lib/snapshot/modules.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#define ONLY_STACKS "only stacks are copied"
/* To follow this many OpenMP tasks, or one for each so many bytes, takes as long as a fork. */
#define TASKS_WORTH_A_FORK 1024
#define BYTES_FORKED_PER_TASK (256 * KIB)

/* What one attempt at a capture leaves to the next. */
struct history {
	bool has_copied_ahead, has_forked;
	struct snapshot *draft; /* of the first stop, if a pre-copy made it */
	uint64_t pause;		/* of all stops so far */
};

struct capture {
	struct history *history;
	const struct capture_request *request;
	struct snapshot *snapshot;
	const char *why_frozen; /* NULL while a fork is planned */
	bool stacks_only;
	range_list wanted; /* with stacks only, all that is kept */
	bool again;	   /* the copy proved unusable */
	struct target target, copy;
	struct regions regions;
	int handover;
	struct tracer tracer;
	struct loan loan;
	struct precopy precopy;
	struct core_writer writer;
	struct essentials essentials;
	struct error *(*during_stop)(struct capture *capture);
	struct error *error;
};

static bool output_takes_memory(const struct capture *capture)
{
	struct statfs system;

	return capture->request->core < 0 ||
	       (!fstatfs(capture->request->core, &system) && system.f_type == TMPFS_MAGIC);
}

/* The ranks of a job share the machine and wait for one another, so their memory counts as one. */
static uint64_t size_to_copy(const struct capture *capture)
{
	const struct cohort_member *member = capture->request->member;

	return MAX(fork_shared_size(&capture->target), member ? member->cohort->size : 0);
}

static struct error *check_room(const struct capture *capture, uint64_t size)
{
	struct cohort_member *member = capture->request->member;

	if (!output_takes_memory(capture) ||
	    (size <= headroom_for_output() && cohort_claim_room(member, COHORT_IN_MEMORY, size)))
		return NULL;
	return error_new("the snapshot would hold %" PRIu64
			 " MiB in memory, over half of what is free; "
			 "have pcap write it to a disk",
			 size / MIB);
}

/* For memory that is written as it is. */
static struct error *check_plain_room(const struct capture *capture, const extent_list *memory)
{
	uint64_t size = extents_stored_size(memory);

	if (cohort_claim_room(capture->request->member, COHORT_ON_DISK, size))
		return check_room(capture, size);
	errno = ENOSPC;
	return error_system("cannot write the snapshot's %" PRIu64 " MiB", size / MIB);
}

/* A live query answers what it can, rather than take memory that the job may need. */
static void choose_extent(struct capture *capture)
{
	uint64_t size = size_to_copy(capture);

	capture->stacks_only = capture->request->stacks_only;
	if (capture->stacks_only || !capture->request->for_query || size <= headroom_for_output())
		return;
	capture->stacks_only = true;
	snapshot_add_problem(capture->snapshot, "memory",
			     "save a snapshot with pcap, and query that",
			     "a copy of the %s's %" PRIu64
			     " MiB does not fit in memory, so its heap was left out",
			     capture->request->member ? "job" : "process", size / MIB);
}

static const char *rules_for_process(const struct capture *capture)
{
	return fork_rules_for_process(&capture->target,
				      capture->stacks_only ? UINT64_MAX : size_to_copy(capture));
}

/* Stacks alone are forked for only when there are OpenMP tasks to follow. */
static const char *rules_before_regions(const struct capture *capture)
{
	const struct openmp *openmp = capture->essentials.openmp;

	if (capture->stacks_only && (!openmp || !openmp->runtimes.count))
		return ONLY_STACKS;
	return rules_for_process(capture)
		       ?: fork_rules_for_machine(&capture->target, size_to_copy(capture),
						 output_takes_memory(capture));
}

/* Does before the stop what takes long and can be checked afterwards. */
static void survey(struct capture *capture)
{
	const struct target *target = &capture->target;
	const char **why = &capture->why_frozen;

	choose_extent(capture);
	if (!*why && (capture->request->freeze || capture->request->occasion))
		*why = capture->stacks_only	  ? ONLY_STACKS
		       : capture->request->freeze ? "--freeze"
						  : "its job was ending";
	if (!capture->stacks_only)
		*why = *why ?: rules_before_regions(capture);
	if (*why && !capture->stacks_only)
		return;

	struct error *error =
		regions_read(target->directory, &capture->snapshot->arena, &capture->regions);

	if (error) { /* the thread that we looked through has ended */
		error_free(error);
		capture->regions.list.count = 0;
		*why = *why ?: "its mappings could not be read in advance";
	}
	if (capture->stacks_only) {
		essentials_prepare(&capture->essentials,
				   live_view_create(target, &capture->regions),
				   !capture->request->without_openmp);
		*why = *why ?: rules_before_regions(capture);
	}
	*why = *why ?: fork_rules_for_regions(&capture->regions);
	*why = *why ?: loan_find_code(&capture->loan, target, &capture->regions);
}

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

static struct error *stash(struct capture *capture, extent_list *memory)
{
	const struct capture_request *request = capture->request;

	TRY(check_plain_room(capture, memory));

	/* The disk is busy after a pre-copy, and could hold up a write. */
	bool in_memory =
		request->core < 0 ||
		(capture->precopy.is_fit && extents_stored_size(memory) <= capture->precopy.room);
	int fd = in_memory ? memfd_create("snapshot", MFD_CLOEXEC)
			   : file_open_scratch(request->scratch_directory);

	return fd < 0 ? error_system("cannot set memory aside")
		      : memory_stash(capture->snapshot, memory, fd, request->progress);
}

/* Compressing is slow, so a target that is `held` waits only for a plain copy. */
static struct error *save_memory(struct capture *capture, bool held)
{
	const struct capture_request *request = capture->request;
	extent_list *memory = &snapshot_host_space(capture->snapshot)->memory;

	if (request->core < 0 || (request->codec && held))
		return stash(capture, memory);
	if (request->codec)
		return check_room(capture, extents_stored_size(memory));
	return check_plain_room(capture, memory)
		       ?: core_write_memory(&capture->writer, capture->snapshot);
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
	return save_memory(capture, true)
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
	*why = rules_for_process(capture);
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
	return stash(capture, set_aside) ?: confirm(capture, set_aside);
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
		size_to_copy(capture) / MIB);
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
	return save_memory(capture, false);
}

static void find_causes(struct capture *capture, const address_list *runtimes)
{
	AUTO_ARRAY extent_list live = { 0 };

	peers_find(&capture->target, capture->snapshot);
	if (!runtimes->count || occasion_holds_process(capture->request->occasion))
		return;
	live_memory(capture->snapshot, &capture->target, &capture->regions, &live);
	openmp_watch(capture->snapshot, runtimes, &live,
		     capture->tracer.stopped_at + capture->tracer.pause);
}

/* A chip that is out of reach must not cost the host's snapshot. */
static void add_chip(struct capture *capture)
{
	const struct capture_request *request = capture->request;
	struct error *error =
		epiphany_capture(&(struct chip_request){ &request->epiphany, request->chip_extent,
							 &capture->target },
				 capture->snapshot);

	if (!error)
		return;
	capture->snapshot->partial = true;
	snapshot_add_problem(capture->snapshot, PROBLEM_EPIPHANY,
			     "remove the cause, and take another snapshot",
			     "the Epiphany chip was not captured: %s", error->message);
	error_free(error);
}

static void add_chapel_log(struct capture *capture)
{
	uint64_t size = chapel_capture(&capture->target, !capture->request->without_chapel,
				       capture->snapshot);
	struct error *error =
		size && capture->request->core >= 0 ? check_room(capture, size) : NULL;

	if (error)
		dumps_give_up(capture->snapshot, error);
}

/* Known only if the survey has looked. */
static bool lacks_openmp(const struct capture *capture)
{
	return capture->essentials.openmp && !capture->essentials.openmp->runtimes.count;
}

static struct error *finish(struct capture *capture)
{
	const struct capture_request *request = capture->request;
	struct snapshot *snapshot = capture->snapshot;
	AUTO_ARRAY address_list runtimes = { 0 };

	snapshot->pause = known(capture->history->pause);
	threads_recall_waits(snapshot, capture->history->draft);
	if (!request->unranked)
		process_find_rank(snapshot);
	space_find_modules(snapshot_host_space(snapshot), &snapshot->arena);
	mapped_files_keep(&capture->target, &capture->regions, snapshot, request->bundle,
			  request->without_causes || lacks_openmp(capture) ? NULL : &runtimes);
	add_chapel_log(capture);
	add_chip(capture);
	if (!request->without_causes)
		find_causes(capture, &runtimes);
	if (request->bundle)
		bundle_debug_files(snapshot, request->bundle, capture->target.pid);
	handover_end(&capture->handover);
	/* Last, since a vendor's debugger runs the threads and changes their memory. */
	gpu_capture(&capture->target, &request->gpu, request->occasion,
		    request->scratch_directory ?: scratch_directory(), snapshot);
	if (request->codec)
		cohort_take_turn(request->member);
	return request->core < 0 ? NULL : dumps_write_rest(&capture->writer, snapshot);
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
		error = finish(capture);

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
	TRY(stash(capture, memory));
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

	TRY(check_plain_room(capture, &snapshot_host_space(precopy->draft)->memory));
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
	return core_write_memory(&capture->writer, capture->snapshot) ?: finish(capture);
}

static struct error *attempt(struct capture *capture)
{
	struct snapshot *snapshot = capture->snapshot;

	TRY(target_open(capture->request->pid, &capture->target));
	machine_read(snapshot);
	survey(capture);
	if (capture->request->occasion) { /* this thread is its tracer, and takes no signals */
		capture->during_stop = copy_memory;
		trace(capture);
		return capture->error ?: finish(capture);
	}
	if (may_copy_ahead(capture) && precopy_plan(&capture->precopy)) {
		capture->history->has_copied_ahead = true;
		return copy_ahead(capture);
	}
	TRY(stop_for(capture, copy_memory));
	/* A fork has finished already, since its copy lasts only as long as the tracing thread. */
	return capture->why_frozen ? finish(capture) : NULL;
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
