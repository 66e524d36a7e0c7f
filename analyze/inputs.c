#include "analyze/inputs.h"

#include "analyze/files.h"
#include "analyze/saved/admission.h"
#include "analyze/saved/reading.h"
#include "capture/capture.h"
#include "capture/dumps.h"
#include "capture/nvidia/dump.h"
#include "capture/waiting.h"
#include "lib/base/text.h"
#include "lib/snapshot/core_read.h"

/* Holds the place of a file that gave nothing, so that `problems` has a row for it. */
static void add_unreadable(struct inputs *inputs, const struct input_file *file)
{
	struct snapshot *snapshot = snapshot_create();

	snapshot->path = arena_text(&snapshot->arena, file->path);
	snapshot->complete = false;
	snapshot->hostless = true;
	snapshot_add_problem(snapshot, "file",
			     text_ends_with(file->path, FAILED_SUFFIX)
				     ? FAILED_ADVICE
				     : "copy it again, or remove it",
			     "%s", file->error->message)
		->said = !file->in_folder;
	array_add(&inputs->snapshots, snapshot);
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

/* Returns whether it was an input. */
static bool take_file(struct inputs *inputs, struct input_file *file, bool any_answers)
{
	bool was_input = file->snapshot || file->saved || file->error;

	if (file->snapshot)
		array_add(&inputs->snapshots, file->snapshot);
	else if (file->saved)
		array_add(&inputs->databases, file->saved);
	else if (file->error && (any_answers || file->in_folder))
		add_unreadable(inputs, file);
	if (file->error && !file->in_folder)
		inputs->unreadable += (size_t)error_report(file->error);
	else
		error_free(file->error);
	free(file->path);
	return was_input;
}

struct error *inputs_add_paths(struct inputs *inputs)
{
	const struct options *options = inputs->options;
	AUTO_ARRAY input_file_list files = { 0 };
	struct error *error = NULL;
	bool any_answers = false;
	size_t next = 0;

	for (size_t i = 0; i < options->inputs.count; i++)
		error_keep_first(&error, files_list(options->inputs.items[i], i, &files));
	files_open(&files);
	array_each(file, &files)
		any_answers |= file->snapshot || file->saved;
	for (size_t i = 0; i < options->inputs.count; i++) {
		const char *path = options->inputs.items[i];
		bool found = add_chapel_logs(inputs, path);

		for (; next < files.count && files.items[next].argument == i; next++) {
			struct input_file *file = &files.items[next];

			if (found && !file->in_folder) { /* a log, and so no core */
				error_free(file->error);
				file->error = NULL;
			}
			found |= take_file(inputs, file, any_answers);
		}
		if (!found && !error)
			error = error_new("%s holds no core files, saved databases or Chapel logs",
					  path);
	}
	return error;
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

static struct error *add_job(struct inputs *inputs, struct sql_needs needs)
{
	struct capture_request request = request_for(inputs->options, needs);
	struct error *error = job_snapshots(&inputs->options->job, &request, &inputs->snapshots,
					    &inputs->unreadable);

	interruption_take_effect();
	return error;
}

/* With a pid of 0, the chip alone. It is all free again when this returns. */
static struct error *add_live(struct inputs *inputs, pid_t pid, struct sql_needs needs)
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

REPLACEABLE struct error *inputs_add_running(struct inputs *inputs, struct sql_needs needs)
{
	const struct options *options = inputs->options;

	array_each(pid, &options->pids)
		TRY(add_live(inputs, *pid, needs));
	if (job_is_named(&options->job))
		TRY(add_job(inputs, needs));
	return options->epiphany.chip && !options->pids.count ? add_live(inputs, 0, needs) : NULL;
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

static void hand_over_snapshots(struct inputs *inputs, struct world *world)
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
		    (!(*snapshot)->complete && !(*snapshot)->dumps.count) ||
		    snapshot_dump(*snapshot, DUMP_CHAPEL))
			world_add(world, *snapshot);
		else
			snapshot_destroy(*snapshot);
	}
	array_free(&inputs->snapshots);
}

struct error *inputs_finish(struct inputs *inputs, struct world *world)
{
	hand_over_snapshots(inputs, world);
	return saved_admit(&inputs->databases, world);
}

void inputs_free(struct inputs *inputs)
{
	array_each(snapshot, &inputs->snapshots)
		snapshot_destroy(*snapshot);
	array_each(saved, &inputs->databases)
		if (*saved)
			saved_close(*saved);
	array_free(&inputs->snapshots);
	array_free(&inputs->databases);
	map_free(&inputs->chapel.opened, NULL);
}
