#include "capture/wrapper/scenes.h"

#include "capture/capture.h"
#include "capture/linux/process.h"
#include "capture/naming.h"
#include "capture/saving.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define DISCARD "/dev/null"

static void set_aside(const char *path)
{
	AUTO_FREE char *backup = NULL;

	for (unsigned number = 1; !backup || !access(backup, F_OK); number++) {
		free(backup);
		backup = must_format("%s.~%u~", path, number);
	}
	if (rename(path, backup))
		text_notice("%s is from an earlier run, and cannot be moved: %m", path);
	else
		text_notice("moved %s, which is from an earlier run, to %s", path, backup);
}

static struct error *clear_the_way(const char *pattern)
{
	struct snapshot *self = process_outline(getpid());

	process_find_rank(self);

	AUTO_FREE char *apart = output_pattern_apart(pattern, self), *path = NULL;
	struct error *error = output_name(apart, self, &path);

	snapshot_destroy(self);
	TRY(error);

	AUTO_FREE char *copy = must_copy(path);
	const char *directory = dirname(copy);

	if (access(directory, W_OK | X_OK))
		return error_system("cannot create a file in %s", directory);
	for (unsigned number = 1;; number++) {
		AUTO_FREE char *variant = output_variant(path, number);

		if (access(variant, F_OK))
			return NULL;
		set_aside(variant);
	}
}

struct error *scenes_prepare(const char *pattern, char **directory)
{
	if (text_equal(pattern, DISCARD)) {
		*directory = must_copy(scratch_directory());
		return NULL;
	}
	TRY(output_require_file(pattern, directory));
	return clear_the_way(pattern);
}

static struct error *take(struct scene *scene, const char *pattern, struct capture_request request)
{
	struct progress unshown = { 0 };

	TRY(output_open(pattern, &scene->output));
	request.core = scene->output.fd;
	request.scratch_directory = scene->output.directory;
	request.progress = &unshown;
	return capture_run(&request, &scene->snapshot);
}

struct scene *scene_take(struct watcher *watcher, const struct member *member,
			 struct occasion occasion)
{
	struct capture_request request = watcher->options->request;
	struct scene *scene = NEW(struct scene);

	occasion.cuda_dump = scene->cuda_dump = cuda_find_dump(&watcher->cuda, member->pid);
	request.pid = member->pid;
	request.occasion = &occasion;
	if (text_equal(occasion.reason, REASON_PEER)) {
		request.stacks_only = true;
		request.bundle = NULL;
		request.gpu.disabled |= !scene->cuda_dump;
	}
	trap_arm(&member->trap, member->directory, false);
	scene->error = take(scene, watcher->options->pattern, request);
	trap_arm(&member->trap, member->directory, !occasion.lets_go && !member->judged);
	scene->exit_code = occasion.exit_code;
	scene->taken_at = clock_now();
	return scene;
}

static void say_why(const struct snapshot *snapshot, const char *path)
{
	const struct thread *first = snapshot_host(snapshot)->threads.items;
	const char *name = strrchr(snapshot->executable ?: "", '/');
	AUTO_BUFFER text = { 0 };

	if (snapshot->rank.known)
		buffer_format(&text, "rank %" PRIu64 ": ", snapshot->rank.value);
	buffer_format(&text, "%s ", name ? name + 1 : "the command");
	if (snapshot->signal.known)
		buffer_format(&text, "took %s", first->fault ?: "a signal");
	else if (text_equal(snapshot->reason, REASON_TIMEOUT))
		buffer_add_text(&text, "timed out");
	else if (text_equal(snapshot->reason, REASON_GPU_FAULT))
		buffer_add_text(&text, "had a fault on its GPU");
	else if (snapshot->exit_code.known)
		buffer_format(&text, "is exiting with status %" PRIu64, snapshot->exit_code.value);
	else
		buffer_add_text(&text, "has aborted the job");
	text_notice("%s", buffer_text(&text));
	report_saved(snapshot, path);
}

static bool holds_cuda_dump(const struct snapshot *snapshot)
{
	array_each(dump, &snapshot->dumps)
		if (text_equal(dump->format, DUMP_CUDA))
			return true;
	return false;
}

static struct error *publish(struct watcher *watcher, struct scene *scene)
{
	const struct snapshot *snapshot = scene->snapshot;
	AUTO_FREE char *pattern = output_pattern_apart(watcher->options->pattern, snapshot);
	AUTO_FREE char *path = NULL;

	if (scene->output.stream >= 0)
		return NULL;
	TRY(output_name(pattern, snapshot, &path));
	if (text_equal(path, watcher->peer_file))
		unlink(path);
	TRY(output_publish_beside(&scene->output, &path));
	if (scene->cuda_dump && holds_cuda_dump(snapshot))
		unlink(scene->cuda_dump);
	free(watcher->peer_file);
	watcher->peer_file = text_equal(snapshot->reason, REASON_PEER) ? must_copy(path) : NULL;
	if (!watcher->peer_file)
		say_why(snapshot, path);
	return NULL;
}

void scene_keep(struct watcher *watcher, struct scene **scene)
{
	if (!*scene)
		return;

	struct error *error = (*scene)->error ?: publish(watcher, *scene);

	(*scene)->error = NULL;
	error_report(error_wrap(error, "no snapshot of %s", *watcher->options->command));
	watcher->kept++;
	watcher->kept_at = clock_now();
	scene_drop(scene);
}

void scene_drop(struct scene **scene)
{
	if (!*scene)
		return;
	snapshot_destroy((*scene)->snapshot);
	output_close(&(*scene)->output);
	error_free((*scene)->error);
	free((*scene)->cuda_dump);
	free(*scene);
	*scene = NULL;
}
