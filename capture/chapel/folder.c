#include "capture/chapel/folder.h"

#include "capture/chapel/header.h"
#include "lib/base/text.h"

#include <dirent.h>
#include <sys/stat.h>

/* `panalyze --extract` leaves R-names beside a log that is not locale 0's. */
#define NAMES "names"
#define CHECK_FILE "copy the file again, or expect totals without it"

struct candidate {
	char *path;
	struct dump dump;
	struct chapel_header header;
	struct error *error;
	bool is_log;
};

/* The files and so on, in that order. */
typedef ARRAY(struct candidate) family;

static void close_candidate(struct candidate *candidate)
{
	chapel_dump_close(&candidate->dump);
	error_free(candidate->error);
	free(candidate->path);
}

/* Takes over the path. */
static struct candidate open_candidate(char *path)
{
	struct candidate candidate = { path, chapel_dump_open(path, DUMP_CHAPEL) };

	if (!candidate.dump.source) {
		candidate.error = error_system("it cannot be opened");
		return candidate;
	}
	candidate.is_log = chapel_is_log(&candidate.dump);
	candidate.error = chapel_header_read(&candidate.dump, &candidate.header);
	if (candidate.error)
		chapel_dump_close(&candidate.dump);
	return candidate;
}

static struct snapshot *snapshot_of(struct candidate *candidate)
{
	struct snapshot *snapshot = snapshot_create();

	snapshot->hostless = true;
	snapshot->path = arena_text(&snapshot->arena, candidate->path);
	snapshot->rank = known(candidate->header.locale);
	chapel_dump_keep(&candidate->dump, snapshot);
	return snapshot;
}

static void add_names(struct snapshot *snapshot)
{
	CLEANUP(close_candidate)
	struct candidate names = open_candidate(
		must_format("%.*s" NAMES, (int)chapel_path_stem(snapshot->path), snapshot->path));

	names.dump.format = DUMP_CHAPEL_NAMES;
	if (!names.error)
		chapel_dump_keep(&names.dump, snapshot);
}

/* A run overwrites the files from 0 up, so the first is the newest. */
static struct error *add_run(struct chapel_folders *folders, family *files, bool *found)
{
	struct candidate *newest = NULL;

	array_each(file, files)
		if (file->is_log && (!newest || (newest->error && !file->error)))
			newest = file;
	if (!newest)
		return NULL;
	*found = true;
	if (newest->error)
		return error_new("%s: %s", newest->path, newest->error->message);

	struct snapshot *first = *array_add(&folders->snapshots, snapshot_of(newest));

	if (newest->header.locale && chapel_path_stem(first->path))
		add_names(first);
	array_each(file, files) {
		if (file->error)
			snapshot_add_problem(first, PROBLEM_CHAPEL, CHECK_FILE,
					     "%s is left out: %s", basename(file->path),
					     file->error->message);
		else if (!chapel_same_run(&file->header, &newest->header))
			snapshot_add_problem(first, PROBLEM_CHAPEL, "delete it, or move it away",
					     "%s is left out: it is a stale file of another run",
					     basename(file->path));
		else if (file != newest)
			array_add(&folders->snapshots, snapshot_of(file));
	}
	return NULL;
}

/* Frees the files. */
static struct error *finish_family(struct chapel_folders *folders, family *files, bool *found)
{
	struct error *error = add_run(folders, files, found);

	array_each(file, files)
		close_candidate(file);
	array_free(files);
	return error;
}

static int is_numbered(const struct dirent *entry)
{
	return chapel_path_stem(entry->d_name) != 0;
}

static int compare_names(const struct dirent **a, const struct dirent **b)
{
	size_t left = chapel_path_stem((*a)->d_name), right = chapel_path_stem((*b)->d_name);

	return COMPARE(left, right) ?: memcmp((*a)->d_name, (*b)->d_name, left) ?: versionsort(a, b);
}

static uint64_t family_key(const struct stat *folder, const char *name)
{
	return hash_bytes(hash_number(folder->st_dev, folder->st_ino), name,
			  chapel_path_stem(name));
}

/* `prefix` is empty or ends in a slash. With `only`, just the family of that name. */
static struct error *open_families(struct chapel_folders *folders, const char *prefix,
				   const char *only, bool *found)
{
	const char *path = *prefix ? prefix : ".";
	AUTO_FREE struct dirent **entries = NULL;
	struct error *error = NULL;
	family files = { 0 };
	struct stat folder;

	if (stat(path, &folder))
		return NULL;
	if (only && map_get(&folders->opened, family_key(&folder, only))) {
		*found = true;
		return NULL;
	}
	for (int i = 0, count = scandir(path, &entries, is_numbered, compare_names); i < count;
	     i++) {
		uint64_t key = family_key(&folder, entries[i]->d_name);
		bool opened = map_get(&folders->opened, key), is_run = false;

		if (!opened && (!only || key == family_key(&folder, only)))
			array_push(&files,
				   open_candidate(must_format("%s%s", prefix, entries[i]->d_name)));
		if (i + 1 == count || key != family_key(&folder, entries[i + 1]->d_name))
			error_keep_first(&error, finish_family(folders, &files, &is_run));
		if (is_run)
			map_put(&folders->opened, key, folders);
		*found |= is_run || (opened && !only);
		free(entries[i]);
	}
	return error;
}

struct error *chapel_folders_open(struct chapel_folders *folders, const char *path, bool *found)
{
	struct stat status;

	*found = false;
	if (stat(path, &status))
		return NULL;
	if (S_ISDIR(status.st_mode)) {
		AUTO_FREE char *prefix =
			must_format("%s%s", path, text_ends_with(path, "/") ? "" : "/");

		return open_families(folders, prefix, NULL, found);
	}

	const char *name = basename(path);
	AUTO_FREE char *prefix = must_format("%.*s", (int)(name - path), path);
	AUTO_FREE char *member =
		text_ends_with(name, "-" NAMES)
			? must_format("%.*s0", (int)(strlen(name) - strlen(NAMES)), name)
			: must_copy(name);
	family alone = { 0 };
	struct error *error = NULL;

	array_push(&alone, open_candidate(must_copy(path)));
	if (chapel_path_stem(member) && (alone.items->is_log || !status.st_size))
		error = open_families(folders, prefix, member, found);
	alone.items->is_log &= !*found;
	error_keep_first(&error, finish_family(folders, &alone, found));
	return error;
}
