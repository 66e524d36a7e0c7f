#include "capture/gpu/gpu.h"

#include "capture/gpu/vendors.h"
#include "capture/intel/intel.h"
#include "capture/linux/handover.h"
#include "capture/nvidia/nvidia.h"
#include "capture/waiting.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

static struct error *amd_capture(struct gpu_request *request, struct snapshot *snapshot)
{
	(void)snapshot;
	return gpu_advise(request, "use ROCgdb for its waves",
			  error_new("AMD's state is not decoded"));
}

static const struct route {
	enum gpu_vendor vendor;
	const char *name;
	struct error *(*capture)(struct gpu_request *request, struct snapshot *snapshot);
} routes[] = {
	{ GPU_NVIDIA, "NVIDIA", nvidia_capture },
	{ GPU_INTEL, "Intel", intel_capture },
	{ GPU_AMD, "AMD", amd_capture },
};

static struct error *follow_route(const struct route *route, struct gpu_request *request,
				  const struct occasion *occasion, struct snapshot *snapshot)
{
	if (route->vendor == GPU_NVIDIA && occasion && occasion->cuda_dump)
		return nvidia_embed_fault(request, occasion->cuda_dump, snapshot);
	if (occasion_holds_process(occasion))
		return gpu_advise(request, "use --timeout or --pid while it runs",
				  error_new("the process could not run on to serve its driver"));
	return was_interrupted() ? error_new(INTERRUPTED) : route->capture(request, snapshot);
}

static void take_route(const struct route *route, struct gpu_request request,
		       const struct occasion *occasion, struct snapshot *snapshot)
{
	request.deadline = clock_now() + gpu_timeout(request.options);

	struct error *error = follow_route(route, &request, occasion, snapshot);

	if (error)
		snapshot_add_problem(snapshot, PROBLEM_GPU, request.advice,
				     "the %s GPU was not captured: %s", route->name,
				     error->message);
	error_free(error);
}

void gpu_capture(const struct target *target, const struct gpu_options *options,
		 const struct occasion *occasion, const char *scratch_directory,
		 struct snapshot *snapshot)
{
	unsigned vendors = gpu_vendors_in_use(snapshot);

	/* A program that has met a fault may have closed the device since. */
	if (occasion && occasion->cuda_dump)
		vendors |= GPU_NVIDIA;
	if (!vendors || options->disabled)
		return;

	int handover = occasion ? -1 : handover_begin(target);

	interruptions_defer();
	for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++)
		if (vendors & route->vendor)
			take_route(route,
				   (struct gpu_request){ target, options, scratch_directory },
				   occasion, snapshot);
	interruptions_allow();
	handover_end(&handover);
}
