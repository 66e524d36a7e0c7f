#include "capture/job/live.h"

#include "capture/job/together.h"
#include "capture/linux/procfs.h"
#include "capture/linux/reach.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/snapshot/core_read.h"

#include <sys/mman.h>
#include <unistd.h>

/* A worker writes its core to a file in memory. A mapping keeps that without a descriptor. */
struct files {
	void **first_pages;
	int latest;
};

static struct error *create_file(void *context, size_t index)
{
	struct files *files = context;

	close_pointee(&files->latest);
	files->latest = memfd_create("snapshot", MFD_CLOEXEC);

	void *page = mmap(NULL, 1, PROT_READ, MAP_SHARED, files->latest, 0);

	if (page == MAP_FAILED)
		return error_system("cannot set memory aside");
	madvise(page, 1, MADV_DONTFORK);
	files->first_pages[index] = page;
	return NULL;
}

static struct error *open_file(void *context, size_t index, struct capture_request *request)
{
	const struct files *files = context;

	(void)index;
	request->core = files->latest;
	request->scratch_directory = scratch_directory();
	return NULL;
}

/* Before the capture, since the process may end after it. */
static struct opener *opener_for(pid_t pid)
{
	AUTO_CLOSE directory = proc_open(pid);
	AUTO_FREE char *status = file_read(directory, "status", NULL);

	return reach_opener(&(struct target){ .directory = directory, .status = status });
}

static struct error *read_back(void *first_page, uint64_t size, snapshot_list *out)
{
	void *core = mremap(first_page, 1, to_size(size), MREMAP_MAYMOVE);
	struct snapshot *snapshot;

	if (core == MAP_FAILED)
		return error_system("cannot read its snapshot back");
	TRY(core_read_opened((struct opened_file){ source_from_mapping(core, to_size(size)), size },
			     &snapshot));
	array_add(out, snapshot);
	return NULL;
}

/* Takes over `message`, which may be NULL. Returns whether there was one. */
static bool report_failure(char *message, struct snapshot *first)
{
	bool failed = message;

	if (failed)
		text_notice("%s", message);
	if (failed && first)
		snapshot_add_problem(first, PROBLEM_JOB, FAILED_ADVICE, "%s", message)->said = true;
	free(message);
	return failed;
}

static void capture_all(const struct job *job, const struct capture_request *request,
			snapshot_list *out, size_t *failures)
{
	size_t count = job->processes.count, start = out->count;
	AUTO_FREE void **first_pages = must_alloc(count, sizeof(void *));
	struct files files = { first_pages, -1 };
	AUTO_FREE struct opener **openers = must_alloc(count, sizeof(*openers));

	for (size_t i = 0; i < count; i++)
		openers[i] = opener_for(job->processes.items[i].pid);

	int lock = job_lock(job);
	AUTO_FREE struct rank_outcome *outcomes = capture_together(
		job, request, &(struct destination){ create_file, open_file, NULL, &files });

	job_unlock(lock);
	close_pointee(&files.latest);
	for (size_t i = 0; i < count; i++) {
		struct error *error = NULL;

		if (outcomes[i].captured)
			error = read_back(first_pages[i], outcomes[i].file_size, out);
		else if (first_pages[i])
			munmap(first_pages[i], 1);
		if (error)
			rank_outcome_fail(&outcomes[i], error);
		if (outcomes[i].captured)
			out->items[out->count - 1]->opener = openers[i];
		else if (openers[i])
			openers[i]->destroy(openers[i]);
	}

	struct snapshot *first = out->count > start ? out->items[start] : NULL;

	*failures += report_failure(job_absence(job), first);
	for (size_t i = 0; i < count; i++)
		if (!outcomes[i].captured)
			*failures += report_failure(
				rank_outcome_describe(&job->processes.items[i], &outcomes[i]),
				first);
}

struct error *job_snapshots(const struct job_options *options,
			    const struct capture_request *request, snapshot_list *out,
			    size_t *failures)
{
	AUTO_ARRAY struct job job = { 0 };

	TRY(job_find(options, &job));
	capture_all(&job, request, out, failures);
	return NULL;
}
