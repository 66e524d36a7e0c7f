#include "lib/snapshot/core_write.h"

#include "lib/base/file.h"
#include "lib/snapshot/kernel_notes.h"
#include "lib/snapshot/memory_copy.h"
#include "lib/snapshot/own_notes.h"

#include <fcntl.h>
#include <unistd.h>

/*
 * A run of zeros is stored in one of three ways. A short one is a hole among the data, which saves
 * program headers. A longer one points into one shared hole, because lldb and libdw do not read a
 * segment without bytes as zeros. A huge or inaccessible one is a segment without bytes.
 */
#define LONGEST_HOLE (64 * KIB)
#define SHARED_HOLE_LIMIT (32 * MIB)
#define LONGEST_SHARED_RUN (8 * SHARED_HOLE_LIMIT)
#define NOT_IN_FILE 0

/* Room at the front for what is learned during the copy. */
#define FRONT_SLACK (16 * KIB)
#define NOTE_SEGMENTS 2

typedef ARRAY(struct elf_segment) segment_list;

static uint32_t access_of(const struct mapping *mapping)
{
	uint64_t flags = mapping ? mapping->flags : MAPPING_READ;

	return (flags & MAPPING_READ ? PF_R : 0) | (flags & MAPPING_WRITE ? PF_W : 0) |
	       (flags & MAPPING_EXECUTE ? PF_X : 0);
}

static bool is_readable(const struct space *space, const struct extent *extent)
{
	return access_of(range_find(&space->mappings, extent->range.start)) & PF_R;
}

static bool has_own_place(const struct space *space, const struct extent *extent)
{
	return extent->source ||
	       (range_size(extent->range) <= LONGEST_HOLE && is_readable(space, extent));
}

static bool shares_hole(const struct space *space, const struct extent *extent)
{
	return extent->offset == NOT_IN_FILE && range_size(extent->range) <= LONGEST_SHARED_RUN &&
	       is_readable(space, extent);
}

static void add_load(segment_list *segments, const struct snapshot *snapshot, struct range range,
		     uint64_t offset)
{
	const struct mapping *mapping =
		range_find(&snapshot_host_space(snapshot)->mappings, range.start);
	struct elf_segment *last = array_last(segments);
	uint64_t size = range_size(range);

	if (last && last->file_size && last->offset + last->file_size == offset &&
	    last->address + last->memory_size == range.start && mapping &&
	    range_has(mapping->range, last->address)) {
		last->file_size = last->memory_size += size;
		return;
	}
	array_add(segments, PT_LOAD, access_of(mapping), offset, range.start,
		  offset == NOT_IN_FILE ? 0 : size, size, snapshot->page_size);
}

/* Memory that was not captured gets no segment, so no reader can take it for zeros. */
static void add_loads(segment_list *segments, const struct snapshot *snapshot,
		      const extent_list *memory, uint64_t shared_hole)
{
	array_each(extent, memory) {
		struct range range = extent->range;

		if (!shares_hole(snapshot_host_space(snapshot), extent)) {
			add_load(segments, snapshot, range, extent->offset);
			continue;
		}
		for (uint64_t at = range.start; at < range.end; at += SHARED_HOLE_LIMIT)
			add_load(segments, snapshot,
				 (struct range){ at, MIN(range.end, at + SHARED_HOLE_LIMIT) },
				 shared_hole);
	}
}

/* The memory as it would lie in a file, with the data from `offset` on. */
static extent_list place_memory(const struct space *space, const struct source *file,
				uint64_t offset)
{
	extent_list placed = { 0 };

	array_each(extent, &space->memory) {
		bool own = has_own_place(space, extent);

		array_add(&placed, extent->range, extent->source ? file : NULL,
			  own ? offset : NOT_IN_FILE);
		offset += own ? range_size(extent->range) : 0;
	}
	return placed;
}

static void reserve_front(struct core_writer *writer, const struct snapshot *snapshot)
{
	const struct space *space = snapshot_host_space(snapshot);
	struct encoding encoding = snapshot_host(snapshot)->encoding;
	struct buffer notes = { .encoding = encoding, .measuring = true };
	AUTO_ARRAY extent_list trial = place_memory(space, NULL, 2 * SHARED_HOLE_LIMIT);
	AUTO_ARRAY segment_list loads = { 0 };
	uint64_t hole_size = 0;

	add_loads(&loads, snapshot, &trial, 1);
	array_each(extent, &trial)
		if (shares_hole(space, extent))
			hole_size =
				MAX(hole_size, MIN(range_size(extent->range), SHARED_HOLE_LIMIT));
	kernel_notes_write(&notes, snapshot);
	own_notes_write(&notes, snapshot, 0);
	writer->front.start = elf_header_size(encoding);
	writer->front.end =
		round_up(writer->front.start + notes.size + FRONT_SLACK +
				 (loads.count + NOTE_SEGMENTS) * elf_segment_size(encoding),
			 snapshot->page_size);
	writer->zeros = (struct range){ writer->front.end, writer->front.end + hole_size };
	writer->end = writer->zeros.end;
}

struct error *core_write_memory(struct core_writer *writer, struct snapshot *snapshot)
{
	struct space *space = snapshot_host_space(snapshot);
	int reading = fcntl(writer->fd, F_DUPFD_CLOEXEC, 0);

	if (reading < 0)
		return error_system("cannot write the snapshot");
	reserve_front(writer, snapshot);

	AUTO_ARRAY extent_list original = space->memory;
	AUTO_ARRAY placement_list placements = { 0 };
	AUTO_ARRAY range_list unreadable = { 0 };

	space->memory = place_memory(space, snapshot_add_source(snapshot, reading), writer->end);
	for (size_t i = 0; i < original.count; i++) {
		const struct extent *placed = &space->memory.items[i];

		if (placed->offset != NOT_IN_FILE) {
			writer->end = placed->offset + range_size(placed->range);
			array_add(&placements, { placed->offset, writer->end }, &original.items[i]);
		}
	}
	TRY(memory_copy(&placements, writer->fd, writer->progress, &unreadable));
	snapshot_drop_unreadable(snapshot, &space->memory, &unreadable);
	return NULL;
}

static struct error *write_module_file(struct core_writer *writer, struct module_file *file)
{
	struct extent whole = { { 0, file->size }, file->source, file->offset };
	struct placement placement = { { writer->end, writer->end + file->size }, &whole };
	AUTO_ARRAY range_list unreadable = { 0 };

	TRY(memory_copy(&(placement_list){ &placement, 1, 1 }, writer->fd, writer->progress,
			&unreadable));
	if (unreadable.count)
		file->size = 0;
	file->offset = writer->end;
	file->source = NULL;
	writer->end = round_up(placement.in_file.end, sizeof(uint64_t));
	return NULL;
}

/* At the front, where a cut file keeps it, unless it has outgrown the room there. */
static uint64_t claim(struct core_writer *writer, size_t size)
{
	uint64_t *next = size <= range_size(writer->front) ? &writer->front.start : &writer->end;

	*next += size;
	return *next - size;
}

static bool write_buffer(const struct core_writer *writer, const struct buffer *buffer,
			 uint64_t offset)
{
	return file_write_at(writer->fd, buffer->data, buffer->size, offset);
}

struct error *core_write_rest(struct core_writer *writer, struct snapshot *snapshot)
{
	const struct device *host = snapshot_host(snapshot);
	struct space *space = snapshot_host_space(snapshot);
	AUTO_BUFFER kernel = { .encoding = host->encoding }, own = kernel, table = kernel,
		    start = kernel;
	struct buffer measured = { .encoding = host->encoding, .measuring = true };
	AUTO_ARRAY segment_list loads = { 0 };

	array_each(file, &space->files)
		if (file->size)
			TRY(write_module_file(writer, file));
	add_loads(&loads, snapshot, &space->memory, writer->zeros.start);
	kernel_notes_write(&kernel, snapshot);
	own_notes_write(&measured, snapshot, 0);

	struct elf_header header = { host->encoding, ET_CORE, host->machine,
				     .segment_count = NOTE_SEGMENTS + loads.count };
	struct elf_segment notes[NOTE_SEGMENTS] = {
		{ PT_NOTE, .file_size = kernel.size, .align = 4 },
		{ PT_NOTE, .file_size = measured.size, .align = 4 },
	};

	header.segments_at = claim(writer, header.segment_count * elf_segment_size(host->encoding));
	for (size_t i = 0; i < NOTE_SEGMENTS; i++) {
		notes[i].offset = claim(writer, notes[i].file_size);
		elf_segment_write(&table, &notes[i]);
	}
	if (host->encoding.word_size == 4 && writer->end > UINT32_MAX)
		return error_new("the snapshot is too large for a 32-bit core file");
	array_each(load, &loads)
		elf_segment_write(&table, load);
	own_notes_write(&own, snapshot, writer->end);
	elf_header_write(&start, &header);
	if (!write_buffer(writer, &kernel, notes[0].offset) ||
	    !write_buffer(writer, &own, notes[1].offset) ||
	    !write_buffer(writer, &table, header.segments_at) ||
	    ftruncate(writer->fd, (off_t)writer->end) || !write_buffer(writer, &start, 0))
		return error_system("cannot write the snapshot");
	return NULL;
}
