#include "lib/snapshot/memory_copy.h"

#include "lib/base/file.h"
#include "lib/base/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* Small enough to stay in the CPU's cache between the read and the write. */
#define PIECE_SIZE (512 * KIB)
#define SMALLEST_PAGE (4 * KIB)
/* Writes to one file take turns in the kernel, so more threads would only take the job's CPUs. */
#define MOST_WORKERS 8

struct copy {
	const placement_list *placements;
	int fd;
	struct progress *progress;
	pthread_mutex_t lock; /* guards what follows */
	size_t next;	      /* the first placement that is not all handed out */
	uint64_t reached;     /* in the file */
	range_list *unreadable;
	struct error *error;
};

/* The next run of the file that has no hole in it. */
static bool take_piece(struct copy *copy, struct range *ret)
{
	const placement_list *all = copy->placements;

	*ret = (struct range){ 0 };
	pthread_mutex_lock(&copy->lock);
	for (; !copy->error && copy->next < all->count; copy->next++) {
		struct range next = all->items[copy->next].in_file;
		uint64_t start = MAX(copy->reached, next.start);

		if (!range_size(*ret))
			ret->start = start;
		else if (start != ret->end)
			break;
		copy->reached = ret->end =
			MIN(next.end, round_down(ret->start, PIECE_SIZE) + PIECE_SIZE);
		if (copy->reached < next.end)
			break;
	}
	pthread_mutex_unlock(&copy->lock);
	return range_size(*ret);
}

static struct error *read_part(const struct extent *extent, uint64_t within, uint8_t *data,
			       size_t size, range_list *unreadable)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = extent->source->read(extent->source, data + done, size - done,
						   extent->offset + within + done);
		uint64_t address = extent->range.start + within + done;

		if (got == 0)
			return error_new("the process ended, or a file shrank, during the copy");
		if (got < 0 && !range_size(extent->range))
			return error_system("cannot read a file to embed");
		if (got < 0) {
			got = (ssize_t)MIN(size - done, SMALLEST_PAGE - address % SMALLEST_PAGE);
			memset(data + done, 0, (size_t)got);
			range_list_add(unreadable,
				       (struct range){ address, address + (uint64_t)got });
		}
		done += (size_t)got;
	}
	return NULL;
}

struct error *placements_read(const placement_list *placements, struct range span, uint8_t *data,
			      range_list *unreadable)
{
	uint64_t at = span.start;

	for (size_t i = range_scan_start(placements, span.start);
	     i < placements->count && placements->items[i].in_file.start < span.end; i++) {
		const struct placement *next = &placements->items[i];
		struct range part = range_overlap(next->in_file, span);

		memset(data + (at - span.start), 0, to_size(part.start - at));
		TRY(read_part(&next->extent, part.start - next->in_file.start,
			      data + (part.start - span.start), to_size(range_size(part)),
			      unreadable));
		at = part.end;
	}
	memset(data + (at - span.start), 0, to_size(span.end - at));
	return NULL;
}

static void copy_pieces(void *context)
{
	struct copy *copy = context;
	AUTO_FREE uint8_t *data = must_align(PIECE_SIZE);
	AUTO_ARRAY range_list unreadable = { 0 };
	struct error *error = NULL;
	struct range piece;

	while (!error && take_piece(copy, &piece)) {
		error = placements_read(copy->placements, piece, data, &unreadable);
		if (!error &&
		    !file_write_at(copy->fd, data, to_size(range_size(piece)), piece.start))
			error = error_system("cannot write the snapshot");
		copy->progress->done += range_size(piece);
	}
	pthread_mutex_lock(&copy->lock);
	error_keep_first(&copy->error, error);
	array_each(gap, &unreadable)
		array_push(copy->unreadable, *gap);
	pthread_mutex_unlock(&copy->lock);
}

/* Finds a full disk at once, and spares the writes the search for blocks. */
static struct error *preallocate(const placement_list *placements, int fd, uint64_t *total)
{
	AUTO_ARRAY range_list runs = { 0 };

	array_each(placement, placements) {
		range_list_add(&runs, placement->in_file);
		*total += range_size(placement->in_file);
	}
	array_each(run, &runs)
		if (range_size(*run) >= 2 * PIECE_SIZE &&
		    fallocate(fd, 0, (off_t)run->start, (off_t)range_size(*run)) &&
		    (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
			return error_system("cannot write the snapshot's %" PRIu64 " MiB",
					    *total / MIB);
	return NULL;
}

struct error *memory_copy(const placement_list *placements, int fd, struct progress *progress,
			  range_list *unreadable)
{
	struct copy copy = { placements, fd, progress, PTHREAD_MUTEX_INITIALIZER,
			     .unreadable = unreadable };
	uint64_t total = 0;

	TRY(preallocate(placements, fd, &total));
	progress->total += total;
	workers_run(to_size(MIN(MOST_WORKERS, 1 + total / (2 * PIECE_SIZE))), copy_pieces, &copy);
	array_sort(unreadable, range_compare);
	return copy.error;
}

void snapshot_drop_unreadable(struct snapshot *snapshot, extent_list *memory,
			      const range_list *unreadable)
{
	uint64_t lost = 0;

	if (!unreadable->count)
		return;
	memory_remove(memory, unreadable);
	array_each(gap, unreadable) {
		struct mapping *mapping =
			range_find(&snapshot_host_space(snapshot)->mappings, gap->start);

		if (mapping)
			mapping->omitted = "unreadable";
		lost += range_size(*gap);
	}
	snapshot_add_problem(snapshot, "memory", "see mappings.omitted",
			     "%" PRIu64 " bytes could not be read, the first at %#" PRIx64, lost,
			     unreadable->items[0].start);
}

struct error *memory_stash(struct snapshot *snapshot, extent_list *memory, int fd,
			   struct progress *progress)
{
	const struct source *stash = snapshot_add_source(snapshot, fd);
	AUTO_ARRAY placement_list placements = { 0 };
	AUTO_ARRAY range_list unreadable = { 0 };
	uint64_t offset = 0;

	array_each(extent, memory) {
		if (extent->source) {
			array_add(&placements, { offset, offset + range_size(extent->range) },
				  *extent);
			*extent = (struct extent){ extent->range, stash, offset };
			offset += range_size(extent->range);
		}
	}
	TRY(memory_copy(&placements, fd, progress, &unreadable));
	snapshot_drop_unreadable(snapshot, memory, &unreadable);
	return NULL;
}
