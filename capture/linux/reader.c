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

struct capture {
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
	struct core_writer writer;
	struct essentials essentials;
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
	struct snapshot *snapshot = capture->snapshot;

	TRY(tracer_stop(&capture->tracer, target, &snapshot->arena));

	const struct tracee *held = tracer_first_stopped(&capture->tracer);

	if (held)
		TRY(target_refresh(target, held->tid));
	process_read(target, snapshot);
	TRY(threads_read(&capture->tracer, snapshot));
	occasion_record(capture->request->occasion, snapshot);
	return NULL;
}

static void release(struct capture *capture)
{
	if (occasion_holds_process(capture->request->occasion))
		tracer_leave_stopped(&capture->tracer);
	else
		tracer_release(&capture->tracer);
	handover_return(capture->handover);
}

static struct error *select_regions(struct capture *capture, const struct target *from,
				    bool (*wanted)(const struct region *), extent_list *out)
{
	struct selection selection;
	struct error *error =
		selection_begin(&selection, from, &capture->regions, capture->snapshot);

	selection.only = capture->stacks_only ? &capture->wanted : NULL;
	array_each(region, &capture->regions.list)
		if (!error && (!wanted || wanted(region)))
			error = selection_add(&selection, region);
	selection_end(&selection);
	*out = selection.chosen;
	return error;
}

static struct error *stash(struct capture *capture, extent_list *memory)
{
	const struct capture_request *request = capture->request;

	TRY(check_plain_room(capture, memory));

	int fd = request->core < 0 ? memfd_create("snapshot", MFD_CLOEXEC)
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

static const struct thread *borrowed_thread(const struct capture *capture)
{
	const struct thread *thread = snapshot_host(capture->snapshot)->threads.items;

	while (thread->tid != (uint64_t)capture->loan.tracee->tid)
		thread++;
	return thread;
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
		TRY(fork_target(target, &capture->loan, borrowed_thread(capture), &result));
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

	snapshot->pause = known(capture->tracer.pause);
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
	struct error *error = capture->stacks_only ? find_wanted(capture, &wanted_is_whole) : NULL;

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

/* Runs on a thread of its own; see tracer.h. */
static void trace(void *argument)
{
	struct capture *capture = argument;

	capture->error = stop(capture);
	survivor_become_mortal();
	if (!capture->error)
		cohort_meet(capture->request->member, COHORT_STOPPED, capture->snapshot);
	capture->error = capture->error ?: copy_memory(capture);
	release(capture);
}

static struct error *trace_on_own_thread(struct capture *capture)
{
	return survivor_run(&capture->target, trace, capture) ?: capture->error;
}

static struct error *attempt(struct capture *capture)
{
	struct snapshot *snapshot = capture->snapshot;

	TRY(target_open(capture->request->pid, &capture->target));
	machine_read(snapshot);
	survey(capture);
	if (capture->request->occasion) { /* this thread is its tracer, and takes no signals */
		trace(capture);
		return capture->error ?: finish(capture);
	}
	capture->handover = handover_begin(&capture->target);
	cohort_meet(capture->request->member, COHORT_READY, snapshot);
	TRY(trace_on_own_thread(capture));
	/* A fork has finished already, since its copy lasts only as long as the tracing thread. */
	return capture->why_frozen ? finish(capture) : NULL;
}

struct error *linux_capture(const struct capture_request *request, struct snapshot **ret)
{
	for (const char *why_frozen = NULL;; why_frozen = "its mappings changed as it forked") {
		struct capture capture = {
			.request = request,
			.snapshot = snapshot_create(),
			.why_frozen = why_frozen,
			.target = TARGET_CLOSED,
			.copy = TARGET_CLOSED,
			.handover = -1,
			.writer = { request->core, request->progress, request->codec },
		};
		struct error *error = attempt(&capture);

		handover_end(&capture.handover);
		target_close(&capture.target);
		target_close(&capture.copy);
		array_free(&capture.regions.list);
		array_free(&capture.wanted);
		essentials_free(&capture.essentials);
		if (!error && !capture.again) {
			*ret = capture.snapshot;
			return NULL;
		}
		snapshot_destroy(capture.snapshot);
		TRY(error);
	}
}
