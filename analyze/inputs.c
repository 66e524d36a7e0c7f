#include "analyze/inputs.h"

#include "capture/linux/reader.h"
#include "lib/debuginfo/foreign.h"
#include "lib/snapshot/core_read.h"

#include <dirent.h>
#include <sys/stat.h>

static void add_core(struct world *world, const char *path, size_t *failures)
{
	struct snapshot *snapshot;

	if (error_report(core_read(path, &snapshot))) {
		++*failures;
		return;
	}
	if (!snapshot->producer)
		foreign_core_complete(snapshot);
	world_add(world, snapshot);
}

static int is_visible(const struct dirent *entry)
{
	return *entry->d_name != '.';
}

struct error *inputs_add_path(struct world *world, const char *path, size_t *failures)
{
	struct dirent **entries;
	struct stat status;
	size_t found = 0;

	if (stat(path, &status) || !S_ISDIR(status.st_mode)) {
		add_core(world, path, failures);
		return NULL;
	}

	int count = scandir(path, &entries, is_visible, versionsort);

	if (count < 0)
		return error_system("%s", path);
	for (int i = 0; i < count; i++) {
		AUTO_FREE char *inner = must_format("%s/%s", path, entries[i]->d_name);

		if (core_is_at(inner)) {
			add_core(world, inner, failures);
			found++;
		}
		free(entries[i]);
	}
	free(entries);
	return found ? NULL : error_new("%s holds no core files", path);
}

struct error *inputs_add_process(struct world *world, pid_t pid, struct sql_needs needs)
{
	struct progress progress = { 0 };
	struct capture_request request = { pid,
					   .stacks_only = !needs.memory,
					   .without_openmp = !needs.openmp,
					   .without_causes = !needs.causes,
					   .core = -1,
					   .progress = &progress };
	struct snapshot *snapshot;

	progress_start(&progress);

	struct error *error = linux_capture(&request, &snapshot);

	progress_finish(&progress);
	if (!error)
		world_add(world, snapshot);
	return error;
}
