#include "capture/chapel/chapel.h"

#include "capture/chapel/header.h"
#include "capture/chapel/lines.h"
#include "capture/chapel/record.h"
#include "capture/linux/procfs.h"
#include "capture/linux/reach.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <inttypes.h>

#define MOST_NAME_BYTES (64 * MIB)

static bool is_appended_to(const struct open_file *file)
{
	return (file->flags.value & (O_ACCMODE | O_APPEND)) == (O_WRONLY | O_APPEND) &&
	       file->position.value && text_starts_with(file->path, "/");
}

/* As R/R-12. */
static bool is_named_as_log(const char *path)
{
	const char *name = basename(path);
	size_t stem = chapel_path_stem(name);

	return stem > 1 && (size_t)(name - path) > stem && !strncmp(name - stem, name, stem - 1);
}

/* Opening a leased file would signal its holder. */
static bool is_leased(const struct target *target, const struct open_file *file)
{
	AUTO_FREE char *name = must_format("fdinfo/%" PRIu64, file->fd);
	AUTO_FREE char *details = file_read(target->directory, name, NULL);

	return details && strstr(details, "LEASE");
}

/* Takes over `pinned`. Has no source if it fails. */
static struct dump open_dump(const struct target *target, int pinned, const char *format)
{
	struct dump dump = { format };
	int fd = reach_open_regular(target, pinned, &dump.size);

	dump.source = fd < 0 ? NULL : source_from_fd(fd);
	return dump;
}

/* The descriptor leads there even after an unlink, unless it has been closed since the stop. */
static struct dump open_log(const struct target *target, const struct open_file *file)
{
	AUTO_FREE char *link = must_format("fd/%" PRIu64, file->fd);
	AUTO_FREE char *now = proc_link(target->directory, link);
	struct dump dump = { 0 };

	if (text_equal(now, file->path))
		dump = open_dump(target, reach_link(target, link), DUMP_CHAPEL);
	return dump.source ? dump : open_dump(target, reach_path(target, file->path), DUMP_CHAPEL);
}

/* The names of tags are spread over the whole log. */
static void keep_only_names(struct dump *log)
{
	AUTO_LINES lines = { log, CHAPEL_LONG_WINDOW };
	struct buffer names = { 0 };

	for (struct bytes line; names.size < MOST_NAME_BYTES && chapel_lines_next(&lines, &line);) {
		enum chapel_kind kind = chapel_line_kind(line);

		if (kind >= CHAPEL_HEADER && kind != CHAPEL_MALFORMED) {
			buffer_add(&names, line.data, line.size);
			buffer_add_text(&names, "\n");
		}
	}
	chapel_dump_close(log);
	log->size = names.size;
	log->source = source_from_buffer(&names);
}

/* Only locale 0 writes names. Its log lies beside this one if the hosts share a file system. */
static void add_names(const struct target *target, const char *path,
		      const struct chapel_header *header, struct snapshot *snapshot)
{
	AUTO_FREE char *name = must_format("%.*s0", (int)chapel_path_stem(path), path);
	CLEANUP(chapel_dump_close)
	struct dump first = open_dump(target, reach_path(target, name), DUMP_CHAPEL_NAMES);
	struct chapel_header theirs;

	if (!first.source)
		return;

	struct error *error = chapel_header_read(&first, &theirs);

	if (!error && chapel_same_run(header, &theirs)) {
		keep_only_names(&first);
		chapel_dump_keep(&first, snapshot);
	}
	error_free(error);
}

/* False if the file is no log. */
static bool add_log(const struct target *target, const struct open_file *file, bool embed,
		    struct snapshot *snapshot)
{
	CLEANUP(chapel_dump_close) struct dump log = open_log(target, file);
	struct chapel_header header = { 0 };

	if (!log.source && is_named_as_log(file->path))
		snapshot_add_problem(snapshot, PROBLEM_CHAPEL, "query its folder instead",
				     "the Chapel log %s is left out: %m", file->path);
	if (!log.source || !chapel_is_log(&log))
		return false;

	/* Each record is one write, which leaves the position at the file's end. */
	bool shrunk = log.size < file->position.value;

	log.size = file->position.value;

	struct error *error = shrunk ? error_new("it has been cut or replaced")
				     : chapel_header_read(&log, &header);

	if (error) {
		snapshot_add_problem(snapshot, PROBLEM_CHAPEL, "keep a copy of its folder",
				     "the Chapel log %s is left out: %s", file->path,
				     error->message);
		error_free(error);
		return true;
	}
	if (!snapshot->rank.known)
		snapshot->rank = known(header.locale);
	if (embed)
		chapel_dump_keep(&log, snapshot);
	if (embed && header.locale && header.minor > 1 && chapel_path_stem(file->path))
		add_names(target, file->path, &header, snapshot);
	return true;
}

uint64_t chapel_capture(const struct target *target, bool embed, struct snapshot *snapshot)
{
	array_each(file, &snapshot->open_files)
		if (is_appended_to(file) && !is_leased(target, file) &&
		    add_log(target, file, embed, snapshot))
			break;

	const struct dump *log = snapshot_dump(snapshot, DUMP_CHAPEL);

	return log ? log->size : 0;
}
