#include "lib/snapshot/memory.h"

#include "lib/base/file.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static ssize_t read_fd(const struct source *source, void *data, size_t size, uint64_t offset)
{
	return TEMP_FAILURE_RETRY(pread(source->fd, data, size, (off_t)offset));
}

static void destroy_fd(struct source *source)
{
	close(source->fd);
	free(source);
}

struct source *source_from_fd(int fd)
{
	struct source *source = NEW(struct source);

	*source = (struct source){ read_fd, destroy_fd, fd };
	return source;
}

struct buffer_source {
	struct source source;
	struct buffer contents;
};

static ssize_t read_buffer(const struct source *source, void *data, size_t size, uint64_t offset)
{
	const struct buffer *contents = &((const struct buffer_source *)source)->contents;

	size = to_size(offset < contents->size ? MIN(size, contents->size - offset) : 0);
	if (size)
		memcpy(data, contents->data + offset, size);
	return (ssize_t)size;
}

static void destroy_buffer(struct source *source)
{
	buffer_free(&((struct buffer_source *)source)->contents);
	free(source);
}

struct source *source_from_buffer(struct buffer *buffer)
{
	struct buffer_source *held = NEW(struct buffer_source);

	*held = (struct buffer_source){ { read_buffer, destroy_buffer, -1 }, *buffer };
	*buffer = (struct buffer){ 0 };
	return &held->source;
}

static void destroy_mapping(struct source *source)
{
	const struct buffer *contents = &((struct buffer_source *)source)->contents;

	munmap(contents->data, contents->size);
	free(source);
}

struct source *source_from_mapping(void *start, size_t size)
{
	struct source *source = source_from_buffer(&(struct buffer){ .data = start, .size = size });

	source->destroy = destroy_mapping;
	return source;
}

struct source *source_from_input(int fd, uint64_t size)
{
	void *data = file_is_one_too_many(fd)
			     ? mmap(NULL, to_size(size), PROT_READ, MAP_SHARED, fd, 0)
			     : MAP_FAILED;

	if (data == MAP_FAILED)
		return source_from_fd(fd);
	close(fd);
	return source_from_mapping(data, to_size(size));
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
		size_t wanted = to_size(MIN(size - done, range_size(extent->range) - within)),
		       got = wanted;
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

void memory_add_parts(extent_list *memory, const struct extent *extent, const range_list *ranges)
{
	for (size_t i = range_scan_start(ranges, extent->range.start);
	     i < ranges->count && ranges->items[i].start < extent->range.end; i++)
		memory_add_part(memory, extent, ranges->items[i]);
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

uint64_t memory_known_size(const extent_list *memory, struct range range)
{
	uint64_t size = 0;

	for (size_t i = range_scan_start(memory, range.start);
	     i < memory->count && memory->items[i].range.start < range.end; i++)
		size += range_size(range_overlap(memory->items[i].range, range));
	return size;
}

uint64_t extents_stored_size(const extent_list *memory)
{
	uint64_t size = 0;

	array_each(extent, memory)
		size += extent->source ? range_size(extent->range) : 0;
	return size;
}
