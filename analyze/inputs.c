#include "analyze/inputs.h"

#include "capture/capture.h"
#include "capture/dumps.h"
#include "capture/nvidia/dump.h"
#include "capture/waiting.h"
#include "lib/debuginfo/foreign.h"
#include "lib/snapshot/core_read.h"

#include <dirent.h>
#include <sys/stat.h>

static void add_core(struct inputs *inputs, const char *path)
{
	struct snapshot *snapshot;

	if (error_report(core_read(path, &snapshot))) {
		inputs->unreadable++;
		return;
	}
	if (!snapshot->producer)
		foreign_core_complete(snapshot);
	array_add(&inputs->snapshots, snapshot);
}

static int is_visible(const struct dirent *entry)
{
	return *entry->d_name != '.';
}

/* Returns whether the path has to do with Chapel. */
static bool add_chapel_logs(struct inputs *inputs, const char *path)
{
	bool found;

	inputs->unreadable +=
		(size_t)error_report(chapel_folders_open(&inputs->chapel, path, &found));
	array_each(snapshot, &inputs->chapel.snapshots)
		array_add(&inputs->snapshots, *snapshot);
	array_free(&inputs->chapel.snapshots);
	return found;
}

struct error *inputs_add_path(struct inputs *inputs, const char *path)
{
	struct dirent **entries;
	struct stat status;
	size_t found = add_chapel_logs(inputs, path);

	if (stat(path, &status) || !S_ISDIR(status.st_mode)) {
		if (!found)
			add_core(inputs, path);
		return NULL;
	}

	int count = scandir(path, &entries, is_visible, versionsort);

	if (count < 0)
		return error_system("%s", path);
	for (int i = 0; i < count; i++) {
		AUTO_FREE char *inner = must_format("%s/%s", path, entries[i]->d_name);

		if (core_is_at(inner)) {
			add_core(inputs, inner);
			found++;
		}
		free(entries[i]);
	}
	free(entries);
	return found ? NULL : error_new("%s holds no core files or Chapel logs", path);
}

static struct capture_request request_for(const struct options *options, struct sql_needs needs)
{
	struct capture_request request = { .stacks_only = !needs.memory,
					   .without_openmp = !needs.openmp,
					   .without_causes = !needs.causes,
					   .without_chapel = needs.without_chapel,
					   .for_query = true,
					   .core = -1,
					   .gpu = options->gpu,
					   .epiphany = options->epiphany,
					   .chip_extent = needs.chip };

	request.gpu.disabled |= !needs.gpu;
	request.epiphany.disabled |= !needs.gpu;
	return request;
}

struct error *inputs_add_job(struct inputs *inputs, struct sql_needs needs)
{
	struct capture_request request = request_for(inputs->options, needs);

	return job_snapshots(&inputs->options->job, &request, &inputs->snapshots,
			     &inputs->unreadable);
}

struct error *inputs_add_live(struct inputs *inputs, pid_t pid, struct sql_needs needs)
{
	struct progress progress = { 0 };
	struct capture_request request = request_for(inputs->options, needs);
	struct snapshot *snapshot;

	request.pid = pid;
	request.progress = &progress;
	progress_start(&progress);

	struct error *error = capture_run(&request, &snapshot);

	progress_finish(&progress);
	interruption_take_effect();
	if (!error)
		array_add(&inputs->snapshots, snapshot);
	return error;
}

/* The one host core that has the thread which a CUDA dump names; or NULL. */
static struct snapshot *host_of(const struct inputs *inputs, const struct dump *dump)
{
	uint64_t tid = inputs->snapshots.count > 1 ? cuda_dump_host_tid(dump) : 0;
	struct snapshot *host = NULL;
	size_t found = 0;

	for (size_t i = 0; tid && i < inputs->snapshots.count; i++) {
		struct snapshot *candidate = inputs->snapshots.items[i];

		array_each(thread, &snapshot_host(candidate)->threads) {
			if (thread->inner_tid == tid) {
				host = candidate;
				found++;
			}
		}
	}
	return found == 1 && !snapshot_dump(host, DUMP_CUDA) ? host : NULL;
}

static void move_dump(struct snapshot *from, struct snapshot *host)
{
	array_push(&host->dumps, *from->dumps.items);
	array_each(source, &from->sources)
		array_push(&host->sources, *source);
	from->sources.count = from->dumps.count = 0;
}

void inputs_finish(struct inputs *inputs, struct world *world)
{
	array_each(snapshot, &inputs->snapshots) {
		struct snapshot *host = snapshot_has_host(*snapshot) || (*snapshot)->producer ||
							!(*snapshot)->complete ||
							!snapshot_dump(*snapshot, DUMP_CUDA)
						? NULL
						: host_of(inputs, (*snapshot)->dumps.items);

		if (host)
			move_dump(*snapshot, host);
	}
	array_each(snapshot, &inputs->snapshots) {
		inputs->unreadable += (size_t)error_report(
			error_wrap(dumps_read(*snapshot, &inputs->options->epiphany), "%s",
				   (*snapshot)->path ?: "the chip"));
		if (snapshot_has_host(*snapshot) || (*snapshot)->devices.count > 1 ||
		    snapshot_dump(*snapshot, DUMP_CHAPEL))
			world_add(world, *snapshot);
		else
			snapshot_destroy(*snapshot);
	}
	array_free(&inputs->snapshots);
}
