#include "capture/saving.h"

#include "capture/capture.h"
#include "capture/epiphany/epiphany.h"
#include "capture/gpu/gpu.h"
#include "capture/linux/process.h"
#include "capture/naming.h"
#include "capture/output.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/snapshot/rank.h"

#include <unistd.h>

static void describe_devices(struct buffer *out, const struct snapshot *snapshot)
{
	bool missed = false;

	array_each(problem, &snapshot->problems)
		missed |= text_equal(problem->kind, PROBLEM_GPU);
	array_each(dump, &snapshot->dumps) {
		if (text_equal(dump->format, DUMP_CHAPEL))
			buffer_format(out, "; %.1f MiB of Chapel log", (double)dump->size / MIB);
		if (text_starts_with(dump->format, DUMP_CHAPEL))
			continue;
		buffer_format(out, "%s%.1f MiB of %s state, paused %.1f ms", out->size ? "; " : "",
			      (double)dump->size / MIB, dump->holds ?: "GPU",
			      (double)dump->pause.value / MILLISECOND);
		missed = false;
	}
	if (missed)
		buffer_add_text(out, "; no GPU state");
}

char *problem_for_notice(const struct problem *problem)
{
	bool of_device = text_equal(problem->kind, PROBLEM_GPU) ||
			 text_equal(problem->kind, PROBLEM_EPIPHANY);

	return of_device && problem->advice
		       ? must_format("%s; %s", problem->message, problem->advice)
		       : must_copy(problem->message);
}

void report_saved(const struct snapshot *snapshot, const char *path)
{
	size_t threads = snapshot_host(snapshot)->threads.count;
	AUTO_BUFFER contents = { 0 };

	array_each(problem, &snapshot->problems) {
		AUTO_FREE char *text = problem_for_notice(problem);

		if (!problem->said)
			text_notice("%s", text);
	}
	if (snapshot_has_host(snapshot))
		buffer_format(&contents, "%zu thread%s, paused %.1f ms (%s)", threads,
			      threads == 1 ? "" : "s", (double)snapshot->pause.value / MILLISECOND,
			      snapshot->method);
	describe_devices(&contents, snapshot);
	text_notice("wrote %s%s: %s", text_equal(path, "-") ? "standard output" : path,
		    snapshot->partial ? ", which is partial" : "", buffer_text(&contents));
}

static struct error *capture_to(struct output *output, struct capture_request request,
				const char *pattern, unsigned *number, bool is_rank)
{
	struct progress progress = { 0 };
	struct snapshot *snapshot = NULL;
	AUTO_FREE char *path = NULL;

	TRY(output_open(pattern, output));
	request.core = output->fd;
	request.scratch_directory = output->directory;
	request.progress = &progress;
	progress_start(&progress);

	struct error *error = capture_run(&request, &snapshot);

	progress_finish(&progress);
	error = error ?: output_name(pattern, snapshot, &path);
	if (!error)
		error = number	  ? output_publish_numbered(output, &path, number)
			: is_rank ? output_publish_beside(output, &path)
				  : output_publish(output, path);
	if (!error)
		report_saved(snapshot, path);
	snapshot_destroy(snapshot);
	return error;
}

struct error *capture_and_save(const struct capture_request *request, const char *pattern,
			       unsigned *number)
{
	/* A launcher may run this very command line on many nodes. */
	struct snapshot *self = process_outline(getpid());

	process_find_rank(self);

	AUTO_FREE char *apart = output_pattern_apart(pattern, self);
	struct output output;
	struct error *error = capture_to(&output, *request, apart, number, rank_has_siblings(self));

	snapshot_destroy(self);

	output_close(&output);
	return error;
}
