#include "lib/snapshot/core_write.h"

#include "lib/snapshot/kernel_notes.h"
#include "lib/snapshot/memory_copy.h"
#include "lib/snapshot/own_notes.h"
#include "lib/snapshot/pack_write.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/*
 * A run of zeros is stored in one of three ways. A short one is a hole among the data, which saves
 * program headers. A longer one points into one shared hole, because lldb and libdw do not read a
 * segment without bytes as zeros. A huge or inaccessible one is a segment without bytes.
 */
#define LONGEST_HOLE (64 * KIB)
#define SHARED_HOLE_LIMIT (32 * MIB)
#define LONGEST_SHARED_RUN (8 * SHARED_HOLE_LIMIT)
/* A copy of the file may fill its holes, so a few runs share a small one, in more segments. */
#define SMALL_SHARED_HOLE (256 * KIB)
#define SPARE_SEGMENTS 256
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
		      const extent_list *memory, struct range shared_hole)
{
	array_each(extent, memory) {
		struct range range = extent->range;

		if (!shares_hole(snapshot_host_space(snapshot), extent)) {
			add_load(segments, snapshot, range, extent->offset);
			continue;
		}
		for (uint64_t at = range.start; at < range.end; at += range_size(shared_hole))
			add_load(segments, snapshot,
				 (struct range){ at, MIN(range.end, at + range_size(shared_hole)) },
				 shared_hole.start);
	}
}

/* The same memory with each extent's offset in the file, where new places start at `offset`. */
static extent_list place_memory(const struct space *space, const extent_list *ahead,
				uint64_t offset)
{
	extent_list placed = { 0 };

	array_each(extent, &space->memory) {
		const struct extent *given = range_find(ahead, extent->range.start);
		bool own = !given && has_own_place(space, extent);

		array_add(&placed, extent->range, extent->source,
			  given ? given->offset + (extent->range.start - given->range.start)
			  : own ? offset
				: NOT_IN_FILE);
		offset += own ? range_size(extent->range) : 0;
	}
	return placed;
}

static uint64_t shared_hole_size(const struct snapshot *snapshot, const extent_list *placed)
{
	uint64_t longest = 0, total = 0;

	array_each(extent, placed) {
		if (shares_hole(snapshot_host_space(snapshot), extent)) {
			longest = MAX(longest, range_size(extent->range));
			total += range_size(extent->range);
		}
	}
	return MIN(MIN(longest, SHARED_HOLE_LIMIT),
		   round_up(total / SPARE_SEGMENTS + 1, SMALL_SHARED_HOLE));
}

static void reserve_front(struct core_writer *writer, const struct snapshot *snapshot)
{
	const struct space *space = snapshot_host_space(snapshot);
	struct encoding encoding = snapshot_host(snapshot)->encoding;
	struct buffer notes = { .encoding = encoding, .measuring = true };
	AUTO_ARRAY extent_list trial = place_memory(space, &writer->ahead, 2 * SHARED_HOLE_LIMIT);
	AUTO_ARRAY segment_list loads = { 0 };
	uint64_t hole_size = shared_hole_size(snapshot, &trial);

	add_loads(&loads, snapshot, &trial, (struct range){ 1, 1 + hole_size });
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

/* So that each extent lies wholly within one place that was given ahead, or outside them all. */
static void cut_at_places(extent_list *memory, const extent_list *ahead)
{
	AUTO_ARRAY range_list pieces = { 0 };
	extent_list cut = { 0 };
	uint64_t from = 0;

	array_each(place, ahead) {
		array_add(&pieces, from, place->range.start);
		array_push(&pieces, place->range);
		from = place->range.end;
	}
	array_add(&pieces, from, UINT64_MAX);
	array_each(extent, memory)
		memory_add_parts(&cut, extent, &pieces);
	array_free(memory);
	*memory = cut;
}

/* The draft may have needed a smaller one, or none. */
static void widen_shared_hole(struct core_writer *writer, const struct snapshot *snapshot)
{
	AUTO_ARRAY extent_list trial =
		place_memory(snapshot_host_space(snapshot), &writer->ahead, writer->end);
	uint64_t size = shared_hole_size(snapshot, &trial);

	if (size <= range_size(writer->zeros))
		return;
	writer->zeros = (struct range){ writer->end, writer->end + size };
	writer->end = writer->zeros.end;
}

static extent_list lay_out_memory(struct core_writer *writer, const struct snapshot *snapshot,
				  placement_list *placements)
{
	const struct space *space = snapshot_host_space(snapshot);

	if (writer->ahead.count)
		widen_shared_hole(writer, snapshot);
	else
		reserve_front(writer, snapshot);

	extent_list placed = place_memory(space, &writer->ahead, writer->end);

	for (size_t i = 0; i < placed.count; i++) {
		const struct extent *extent = &placed.items[i];
		struct range in_file = { extent->offset,
					 extent->offset + range_size(extent->range) };

		if (extent->offset != NOT_IN_FILE)
			writer->end = MAX(writer->end, in_file.end);
		if (extent->source && extent->source != &core_written_ahead)
			array_add(placements, in_file, space->memory.items[i]);
	}
	return placed;
}

/* At the front, where a cut file keeps it, unless it has outgrown the room there. */
static uint64_t claim(struct core_writer *writer, size_t size)
{
	uint64_t *next = size <= range_size(writer->front) ? &writer->front.start : &writer->end;

	*next += size;
	return *next - size;
}

static void place_buffer(struct snapshot *snapshot, struct buffer *buffer, uint64_t offset,
			 placement_list *placements)
{
	struct range span = { offset, offset + buffer->size };

	array_push(&snapshot->sources, source_from_buffer(buffer));
	array_add(placements, span,
		  { .source = snapshot->sources.items[snapshot->sources.count - 1] });
}

/* Returns its offset. */
static uint64_t append_file(struct core_writer *writer, const struct source *source, uint64_t size,
			    placement_list *placements)
{
	uint64_t offset = round_up(writer->end, sizeof(uint64_t));

	writer->end = round_up(offset + size, sizeof(uint64_t));
	array_add(placements, { offset, offset + size }, { .source = source });
	return offset;
}

/* Everything but the memory, which lies as `placed` says. */
static struct error *lay_out_rest(struct core_writer *writer, struct snapshot *snapshot,
				  const extent_list *placed, placement_list *placements)
{
	const struct device *host = snapshot_host(snapshot);
	AUTO_BUFFER kernel = { .encoding = host->encoding }, own = kernel, table = kernel,
		    start = kernel;
	struct buffer measured = { .encoding = host->encoding, .measuring = true };
	AUTO_ARRAY segment_list loads = { 0 };

	array_each(file, &snapshot_host_space(snapshot)->files)
		if (file->size)
			file->offset = append_file(writer, file->source, file->size, placements);
	array_each(dump, &snapshot->dumps)
		dump->offset = append_file(writer, dump->source, dump->size, placements);
	add_loads(&loads, snapshot, placed, writer->zeros);
	kernel_notes_write(&kernel, snapshot);
	own_notes_write(&measured, snapshot, 0);

	struct elf_header header = { host->encoding, ET_CORE, host->machine,
				     .segment_count = NOTE_SEGMENTS + loads.count };
	struct elf_segment notes[NOTE_SEGMENTS] = {
		{ PT_NOTE, .file_size = kernel.size, .align = 4 },
		{ PT_NOTE, .file_size = measured.size, .align = 4 },
	};

	header.segments_at =
		claim(writer, to_size(header.segment_count * elf_segment_size(host->encoding)));
	for (size_t i = 0; i < NOTE_SEGMENTS; i++) {
		notes[i].offset = claim(writer, to_size(notes[i].file_size));
		elf_segment_write(&table, &notes[i]);
	}
	if (host->encoding.word_size == 4 && writer->end > UINT32_MAX)
		return error_new("the snapshot is too large for a 32-bit core file");
	array_each(load, &loads)
		elf_segment_write(&table, load);
	own_notes_write(&own, snapshot, writer->end);
	elf_header_write(&start, &header);
	place_buffer(snapshot, &start, 0, placements);
	place_buffer(snapshot, &table, header.segments_at, placements);
	place_buffer(snapshot, &kernel, notes[0].offset, placements);
	place_buffer(snapshot, &own, notes[1].offset, placements);
	array_sort(placements, range_compare);
	return NULL;
}

const struct source core_written_ahead = { .fd = -1 };

struct error *core_write_ahead(struct core_writer *writer, const struct snapshot *draft,
			       const struct source *source, const range_list *ranges,
			       range_list *missed)
{
	AUTO_ARRAY placement_list placements = { 0 };
	AUTO_ARRAY extent_list placed = lay_out_memory(writer, draft, &placements), parts = { 0 };

	array_each(extent, &placed) {
		if (extent->offset == NOT_IN_FILE)
			continue;
		array_add(&writer->ahead, extent->range,
			  extent->source && range_list_meets(ranges, extent->range)
				  ? &core_written_ahead
				  : NULL,
			  extent->offset);
		if (extent->source)
			memory_add_parts(&parts, extent, ranges);
	}
	placements.count = 0;
	array_each(part, &parts)
		array_add(&placements, { part->offset, part->offset + range_size(part->range) },
			  { part->range, source, part->range.start });
	return memory_copy(&placements, writer->fd, writer->progress, missed);
}

struct error *core_write_anew(struct core_writer *writer)
{
	if (!writer->ahead.count)
		return NULL;
	array_free(&writer->ahead);
	writer->progress->total = writer->progress->done;
	/* ext4 takes a file that was cut to nothing for a replacement, and flushes it on close. */
	return ftruncate(writer->fd, 1) ? error_system("cannot write the snapshot") : NULL;
}

static ssize_t read_zeros(const struct source *source, void *data, size_t size, uint64_t offset)
{
	(void)source;
	(void)offset;
	memset(data, 0, size);
	return (ssize_t)size;
}

/* Memory that was written ahead may since have been freed, or marked MADV_DONTDUMP. */
static void erase_outdated(struct core_writer *writer, const extent_list *memory,
			   placement_list *placements)
{
	static const struct source zeros = { read_zeros, .fd = -1 };
	AUTO_ARRAY range_list stored = { 0 };

	array_each(extent, memory)
		if (extent->source)
			range_list_add(&stored, extent->range);
	memory_remove(&writer->ahead, &stored);
	array_each(place, &writer->ahead)
		if (place->source)
			array_add(placements,
				  { place->offset, place->offset + range_size(place->range) },
				  { .source = &zeros });
	array_free(&writer->ahead);
	array_sort(placements, range_compare);
}

struct error *core_write_memory(struct core_writer *writer, struct snapshot *snapshot)
{
	if (writer->codec)
		return NULL;

	extent_list *memory = &snapshot_host_space(snapshot)->memory;
	int reading = fcntl(writer->fd, F_DUPFD_CLOEXEC, 0);

	if (reading < 0)
		return error_system("cannot write the snapshot");

	const struct source *file = snapshot_add_source(snapshot, reading);
	AUTO_ARRAY placement_list placements = { 0 };
	AUTO_ARRAY range_list unreadable = { 0 };

	cut_at_places(memory, &writer->ahead);

	extent_list placed = lay_out_memory(writer, snapshot, &placements);

	erase_outdated(writer, memory, &placements);
	array_free(memory);
	*memory = placed;
	array_each(extent, memory)
		extent->source = extent->source ? file : NULL;
	TRY(memory_copy(&placements, writer->fd, writer->progress, &unreadable));
	snapshot_drop_unreadable(snapshot, memory, &unreadable);
	return NULL;
}

static struct error *write_plain_rest(struct core_writer *writer, struct snapshot *snapshot)
{
	AUTO_ARRAY placement_list placements = { 0 };
	AUTO_ARRAY range_list unreadable = { 0 };

	TRY(lay_out_rest(writer, snapshot, &snapshot_host_space(snapshot)->memory, &placements));
	TRY(memory_copy(&placements, writer->fd, writer->progress, &unreadable));
	return ftruncate(writer->fd, (off_t)writer->end) ? error_system("cannot write the snapshot")
							 : NULL;
}

/* The headers come first in the stream, so memory that proves unreadable means starting again. */
static struct error *write_packed(struct core_writer *writer, struct snapshot *snapshot)
{
	for (;;) {
		AUTO_ARRAY placement_list placements = { 0 };
		AUTO_ARRAY range_list unreadable = { 0 };
		AUTO_ARRAY extent_list placed = lay_out_memory(writer, snapshot, &placements);

		TRY(lay_out_rest(writer, snapshot, &placed, &placements));
		TRY(pack_write(writer->codec, &placements, writer->end, writer->fd,
			       writer->progress, &unreadable));
		if (!unreadable.count)
			return NULL;
		snapshot_drop_unreadable(snapshot, &snapshot_host_space(snapshot)->memory,
					 &unreadable);
	}
}

struct error *core_write_rest(struct core_writer *writer, struct snapshot *snapshot)
{
	return writer->codec ? write_packed(writer, snapshot) : write_plain_rest(writer, snapshot);
}
