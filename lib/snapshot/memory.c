#include "lib/snapshot/memory.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct fd_source {
	struct source source;
	int fd;
};

static ssize_t read_fd(const struct source *source, void *data, size_t size, uint64_t offset)
{
	int fd = ((const struct fd_source *)source)->fd;

	return TEMP_FAILURE_RETRY(pread(fd, data, size, (off_t)offset));
}

static void destroy_fd(struct source *source)
{
	close(((struct fd_source *)source)->fd);
	free(source);
}

struct source *source_from_fd(int fd)
{
	struct fd_source *file = NEW(struct fd_source);

	*file = (struct fd_source){ { read_fd, destroy_fd }, fd };
	return &file->source;
}

size_t source_read(const struct source *source, void *data, size_t size, uint64_t offset)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = source->read(source, (char *)data + done, size - done, offset + done);

		if (got <= 0)
			break;
		done += (size_t)got;
	}
	return done;
}

size_t memory_read(const extent_list *memory, uint64_t address, void *data, size_t size)
{
	const struct extent *extent;
	size_t done = 0;

	while (done < size && (extent = range_find(memory, address + done))) {
		uint64_t within = address + done - extent->range.start;
		size_t wanted = MIN(size - done, range_size(extent->range) - within), got = wanted;
		char *into = (char *)data + done;

		if (extent->source)
			got = source_read(extent->source, into, wanted, extent->offset + within);
		else
			memset(into, 0, wanted);
		done += got;
		if (got < wanted)
			break;
	}
	return done;
}

void memory_add_part(extent_list *memory, const struct extent *extent, struct range range)
{
	struct range part = range_overlap(extent->range, range);

	if (range_size(part))
		array_add(memory, part, extent->source,
			  extent->offset + (part.start - extent->range.start));
}

void memory_sort(extent_list *memory)
{
	extent_list sorted = { 0 };
	uint64_t reached = 0;

	array_sort(memory, range_compare);
	array_each(extent, memory) {
		memory_add_part(&sorted, extent, (struct range){ reached, UINT64_MAX });
		reached = MAX(reached, extent->range.end);
	}
	array_free(memory);
	*memory = sorted;
}

void memory_remove(extent_list *memory, const range_list *gaps)
{
	extent_list kept = { 0 };
	size_t first = 0;

	if (!gaps->count)
		return;
	array_each(extent, memory) {
		uint64_t from = extent->range.start;

		while (first < gaps->count && gaps->items[first].end <= from)
			first++;
		for (size_t i = first; i < gaps->count && gaps->items[i].start < extent->range.end;
		     i++) {
			memory_add_part(&kept, extent,
					(struct range){ from, gaps->items[i].start });
			from = gaps->items[i].end;
		}
		memory_add_part(&kept, extent, (struct range){ from, UINT64_MAX });
	}
	array_free(memory);
	*memory = kept;
}
