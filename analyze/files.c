#include "analyze/files.h"

#include "lib/base/text.h"
#include "lib/base/workers.h"
#include "lib/debuginfo/foreign.h"
#include "lib/snapshot/core_read.h"
#include "lib/snapshot/packing.h"

#include <dirent.h>
#include <fnmatch.h>
#include <sys/stat.h>

/* pcap gives an earlier run's file a name that ends in a tilde. */
static int is_visible(const struct dirent *entry)
{
	return *entry->d_name != '.' && !text_ends_with(entry->d_name, "~") &&
	       entry->d_type != DT_DIR;
}

struct error *files_list(const char *path, size_t argument, input_file_list *files)
{
	struct dirent **entries;
	struct stat status;

	if (stat(path, &status) || !S_ISDIR(status.st_mode)) {
		array_add(files, must_copy(path), argument);
		return NULL;
	}

	int count = scandir(path, &entries, is_visible, versionsort);

	if (count < 0)
		return error_system("%s", path);
	for (int i = 0; i < count; i++) {
		array_add(files,
			  must_format("%s%s%s", path, text_ends_with(path, "/") ? "" : "/",
				      entries[i]->d_name),
			  argument, .in_folder = true);
		free(entries[i]);
	}
	free(entries);
	return NULL;
}

/* One that is empty or overwritten can be told only by its name. */
static bool is_named_as_core(const char *path)
{
	return !fnmatch("@(*.core|core|core.+([0-9]))?(.zst|.xz|.gz)", basename(path),
			FNM_EXTMATCH | FNM_CASEFOLD);
}

static void open_file(void *context, size_t index)
{
	struct input_file *file = &((input_file_list *)context)->items[index];
	bool is_core = file->in_folder && is_named_as_core(file->path);
	enum saved_kind kind = is_core ? NOT_A_DATABASE : saved_kind_at(file->path);

	if (kind == OUR_DATABASE || (kind == OTHER_DATABASE && !file->in_folder))
		file->error = saved_open(file->path, &file->saved);
	else if (is_core || !file->in_folder || core_is_at(file->path))
		file->error = core_read(file->path, &file->snapshot);
	if (file->snapshot && !file->snapshot->producer)
		foreign_core_complete(file->snapshot);
}

void files_open(input_file_list *files)
{
	workers_for_each(files->count, PACKED_READERS, open_file, files);
}
