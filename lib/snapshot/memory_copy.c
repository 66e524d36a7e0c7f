#include "lib/snapshot/memory_copy.h"

#include "lib/base/file.h"
#include "lib/base/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* Small enough to stay in the CPU's cache between the read and the write. */
#define PIECE_SIZE (256 * KIB)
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

/* A run of the file without holes, and the first of the placements that fill it. */
struct piece {
	struct range in_file;
	const struct placement *first;
};

static bool take_piece(struct copy *copy, struct piece *ret)
{
	const placement_list *all = copy->placements;

	*ret = (struct piece){ 0 };
	pthread_mutex_lock(&copy->lock);
	while (!copy->error && copy->next < all->count) {
		const struct placement *next = &all->items[copy->next];
		uint64_t start = MAX(copy->reached, next->in_file.start);

		if (ret->first && (!next->extent->source || start != ret->in_file.end))
			break;
		if (next->extent->source) {
			if (!ret->first)
				*ret = (struct piece){ { start, start }, next };

			uint64_t limit = round_down(ret->in_file.start, PIECE_SIZE) + PIECE_SIZE;

			copy->reached = ret->in_file.end = MIN(next->in_file.end, limit);
			if (copy->reached < next->in_file.end)
				break;
		}
		copy->next++;
	}
	pthread_mutex_unlock(&copy->lock);
	return range_size(ret->in_file);
}

static struct error *read_part(struct copy *copy, const struct extent *extent, uint64_t within,
			       uint8_t *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = extent->source->read(extent->source, data + done, size - done,
						   extent->offset + within + done);

		if (got == 0)
			return error_new("the process ended while its memory was being copied");
		if (got < 0) {
			uint64_t address = extent->range.start + within + done;

			got = (ssize_t)MIN(size - done, SMALLEST_PAGE - address % SMALLEST_PAGE);
			memset(data + done, 0, (size_t)got);
			pthread_mutex_lock(&copy->lock);
			range_list_add(copy->unreadable,
				       (struct range){ address, address + (uint64_t)got });
			pthread_mutex_unlock(&copy->lock);
		}
		done += (size_t)got;
	}
	return NULL;
}

static struct error *copy_piece(struct copy *copy, struct piece piece, uint8_t *data)
{
	uint64_t at = piece.in_file.start;

	for (const struct placement *next = piece.first; at < piece.in_file.end; next++) {
		size_t size = range_size(range_overlap(next->in_file, piece.in_file));

		TRY(read_part(copy, next->extent, at - next->in_file.start,
			      data + (at - piece.in_file.start), size));
		at += size;
	}
	if (!file_write_at(copy->fd, data, range_size(piece.in_file), piece.in_file.start))
		return error_system("cannot write the snapshot");
	copy->progress->done += range_size(piece.in_file);
	return NULL;
}

static void copy_pieces(void *context)
{
	struct copy *copy = context;
	AUTO_FREE uint8_t *data = must_resize(NULL, PIECE_SIZE, 1);
	struct error *error = NULL;
	struct piece piece;

	while (!error && take_piece(copy, &piece))
		error = copy_piece(copy, piece, data);
	pthread_mutex_lock(&copy->lock);
	if (copy->error)
		error_free(error);
	else
		copy->error = error;
	pthread_mutex_unlock(&copy->lock);
}

/* Finds a full disk at once, and spares the writes the search for blocks. */
static struct error *preallocate(const placement_list *placements, int fd, uint64_t *total)
{
	AUTO_ARRAY range_list runs = { 0 };

	array_each(placement, placements) {
		if (placement->extent->source) {
			range_list_add(&runs, placement->in_file);
			*total += range_size(placement->in_file);
		}
	}
	array_each(run, &runs)
		if (range_size(*run) >= 4 * PIECE_SIZE &&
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
	workers_run(MIN(MOST_WORKERS, 1 + total / (4 * PIECE_SIZE)), copy_pieces, &copy);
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
				  extent);
			offset += range_size(extent->range);
		}
	}
	TRY(memory_copy(&placements, fd, progress, &unreadable));
	array_each(placement, &placements) {
		struct extent *extent = &memory->items[placement->extent - memory->items];

		extent->source = stash;
		extent->offset = placement->in_file.start;
	}
	snapshot_drop_unreadable(snapshot, memory, &unreadable);
	return NULL;
}
