#include "capture/intel/intel.h"

#include "capture/intel/routes.h"
#include "capture/linux/procfs.h"
#include "capture/waiting.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/snapshot/device_file.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <unistd.h>

/* With nothing captured, the first problem is the reason. */
static struct error *take_first_problem(struct gpu_request *request, struct snapshot *snapshot,
					size_t first)
{
	struct problem *problem = &snapshot->problems.items[first];
	struct error *error =
		gpu_advise(request, problem->advice, error_new("%s", problem->message));

	memmove(problem, problem + 1, (--snapshot->problems.count - first) * sizeof(*problem));
	return error;
}

static struct error *take_routes(struct work *work)
{
	TRY(work_run(work, level_zero_route));
	if (!work->unavailable || was_interrupted())
		return NULL;

	uint64_t said = work->problems_size;

	TRY(work_run(work, gdb_oneapi_route));
	work->problems_start = work->devices_size ? said : 0;
	return NULL;
}

static struct error *collect(struct gpu_request *request, struct snapshot *snapshot,
			     struct work *work)
{
	const struct source *devices = snapshot_add_source(snapshot, work->devices);
	const struct source *problems = snapshot_add_source(snapshot, work->problems);
	struct error *error = gpu_advise(request, LEFT_ALONE_ADVICE, take_routes(work));
	struct dump reports = { DUMP_DEVICES, work->problems_start,
				work->problems_size - work->problems_start, problems };
	uint64_t size = work->devices_size;
	size_t first = snapshot->problems.count;

	if (reports.size)
		error_free(device_file_read(snapshot, &reports));
	if (size) {
		array_add(&snapshot->dumps, DUMP_DEVICES, 0, size, devices, known(work->taken_at),
			  known(work->pause));
		if (error)
			snapshot_add_problem(snapshot, PROBLEM_GPU, request->advice,
					     "an Intel GPU may be missing: %s", error->message);
		error_free(error);
		error = NULL;
	} else if (was_interrupted()) {
		error_free(error);
		error = gpu_advise(request, NULL, error_new(INTERRUPTED));
	} else if (!error && snapshot->problems.count > first) {
		error = take_first_problem(request, snapshot, first);
	}
	if (work->holding && !was_interrupted())
		snapshot_add_problem(snapshot, PROBLEM_GPU,
				     "check that the job goes on; attaching gdb-oneapi and "
				     "detaching it resumes the threads",
				     "the Intel GPU's threads may still be stopped");
	return error;
}

struct error *intel_capture(struct gpu_request *request, struct snapshot *snapshot)
{
	/* Without it, the GPU has no routine to save a stopped thread's registers. */
	if (!text_equal(snapshot_variable(snapshot, DEBUGGING_VARIABLE), "1"))
		return gpu_advise(
			request, "start the program with " DEBUGGING_VARIABLE "=1",
			error_new("the program was started without " DEBUGGING_VARIABLE "=1"));

	AUTO_CLOSE devices = file_open_scratch(request->scratch_directory);

	if (devices < 0)
		return error_system("cannot make a file in %s", request->scratch_directory);

	struct work *work = mmap(NULL, sizeof(*work), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (work == MAP_FAILED)
		return error_system("cannot map memory");
	*work = (struct work){ request->target->pid,
			       request->options->all_memory,
			       request->options->gdb_oneapi,
			       request->scratch_directory,
			       request->target->status,
			       request->deadline,
			       dup(devices),
			       memfd_create("problems", MFD_CLOEXEC) };

	struct error *error = collect(request, snapshot, work);

	munmap(work, sizeof(*work));
	return error;
}

/* With the variable set, the driver hides each GPU for which the kernel has debugging off. */
void intel_prepare_environment(void)
{
	glob_t vendors = { 0 };
	size_t gpus = 0, debuggable = 0;

	glob("/sys/class/drm/card*/device/vendor", 0, NULL, &vendors);
	for (size_t i = 0; i < vendors.gl_pathc; i++) {
		const char *path = vendors.gl_pathv[i];
		AUTO_FREE char *vendor = file_read(AT_FDCWD, path, NULL);
		AUTO_FREE char *name =
			must_format("%.*s", (int)(strstr(path, "/device/") - path), path);
		AUTO_CLOSE card = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		if (!text_starts_with(vendor, "0x8086"))
			continue;
		gpus++;
		debuggable += proc_file_number(card, "device/enable_eudebug").value ||
			      proc_file_number(card, "device/prelim_enable_eudebug").value ||
			      proc_file_number(card, "prelim_enable_eu_debug").value;
	}
	globfree(&vendors);
	if (gpus && debuggable == gpus)
		setenv(DEBUGGING_VARIABLE, "1", false);
}
