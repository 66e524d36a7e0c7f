#include "capture/nvidia/nvidia.h"

#include "capture/linux/procfs.h"
#include "capture/linux/reach.h"
#include "capture/nvidia/paths.h"
#include "capture/nvidia/routes.h"
#include "capture/nvidia/sections.h"
#include "capture/waiting.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <sys/stat.h>
#include <unistd.h>

/* The driver in the process does the work, so the process must be able to run. */
static struct error *check_running(struct gpu_request *request, const struct snapshot *snapshot)
{
	const struct target *target = request->target;
	bool alive = false;
	struct task_stat stat;

	array_each(thread, &snapshot_host(snapshot)->threads) {
		if (!proc_task_stat(target->process, (pid_t)thread->tid, &stat))
			continue;
		if (stat.state == 'T')
			return gpu_advise(request, "continue it first, with kill -CONT",
					  error_new("the process is stopped"));
		alive |= !task_has_ended(&stat);
	}
	return alive ? NULL
		     : gpu_advise(request, "run it as pcap -- COMMAND to catch a fault",
				  error_new("the process has ended"));
}

static struct error *check_no_mps(struct gpu_request *request, const struct snapshot *snapshot)
{
	AUTO_FREE char *control = mps_control_path(snapshot_variable(snapshot, MPS_VARIABLE));
	AUTO_CLOSE pinned = reach_path(request->target, control);

	if (pinned < 0)
		return NULL;
	return gpu_advise(request, "run the job without MPS",
			  error_new("%s shows that MPS is in use, and a dump would then fault the "
				    "GPU's other clients",
				    control));
}

static struct error *check_file_limit(struct gpu_request *request)
{
	AUTO_FREE char *limits = file_read(request->target->process, "limits", NULL);
	const char *name = "Max file size";

	if (text_starts_with(proc_field(limits, name), "unlimited") ||
	    (!request->options->all_memory && proc_number(limits, name) >= LIMIT_FOR_LIGHT_DUMP))
		return NULL;
	return gpu_advise(request, "lift the limit with prlimit --fsize=unlimited --pid PID",
			  error_new("a dump could pass the process's limit on file size, which "
				    "would kill it"));
}

static struct error *ask_driver(struct gpu_request *request, struct snapshot *snapshot,
				struct cuda_result *result)
{
	struct error *first = cuda_by_attach(request, snapshot, result);

	if (!first || result->disturbed || !cuda_has_trigger(snapshot) ||
	    !may_wait(request->deadline))
		return first;

	struct error *second = cuda_by_trigger(request, snapshot, result);

	error_wrap(second, "%s; and the trigger pipe", first->message);
	error_free(first);
	return second;
}

static struct error *embed(struct gpu_request *request, struct cuda_result result,
			   struct snapshot *snapshot)
{
	uint64_t size = (uint64_t)lseek(result.fd, 0, SEEK_END);
	struct source *source = source_from_fd(result.fd);
	struct error *error =
		size ? cuda_dump_check(source, size) : error_new("the CUDA dump is empty");

	if (error) {
		source->destroy(source);
		return gpu_advise(request, "check that the disk has room, and try again", error);
	}
	array_push(&snapshot->sources, source);
	array_add(&snapshot->dumps, DUMP_CUDA, 0, size, source, result.taken_at, result.pause);
	return NULL;
}

struct error *nvidia_capture(struct gpu_request *request, struct snapshot *snapshot)
{
	struct cuda_result result = { -1 };

	TRY(check_running(request, snapshot));
	TRY(check_no_mps(request, snapshot));
	TRY(check_file_limit(request));

	struct error *error = ask_driver(request, snapshot, &result);

	if (error) {
		close_pointee(&result.fd);
		return error;
	}
	return embed(request, result, snapshot);
}

struct error *nvidia_embed_fault(struct gpu_request *request, const char *path,
				 struct snapshot *snapshot)
{
	uint64_t size;
	struct cuda_result result = { snapshot_open_file(snapshot, path, &size) };
	struct stat status;

	if (result.fd < 0)
		return gpu_advise(request, "give it to panalyze", error_system("%s", path));
	if (!fstat(result.fd, &status))
		result.taken_at = known((uint64_t)status.st_mtim.tv_sec * SECOND +
					(uint64_t)status.st_mtim.tv_nsec);
	return embed(request, result, snapshot);
}
