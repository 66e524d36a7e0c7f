#include "capture/linux/completion.h"

#include "capture/bundle.h"
#include "capture/chapel/chapel.h"
#include "capture/dumps.h"
#include "capture/epiphany/epiphany.h"
#include "capture/gpu/gpu.h"
#include "capture/linux/handover.h"
#include "capture/linux/live_view.h"
#include "capture/linux/mapped_files.h"
#include "capture/linux/peers.h"
#include "capture/linux/process.h"
#include "capture/linux/storage.h"
#include "capture/linux/threads.h"
#include "capture/openmp/watch.h"
#include "lib/base/file.h"
#include "lib/snapshot/modules.h"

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
		size && capture->request->core >= 0 ? storage_check(capture, size) : NULL;

	if (error)
		dumps_give_up(capture->snapshot, error);
}

/* Known only if the survey has looked. */
static bool lacks_openmp(const struct capture *capture)
{
	return capture->essentials.openmp && !capture->essentials.openmp->runtimes.count;
}

struct error *complete_snapshot(struct capture *capture)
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
