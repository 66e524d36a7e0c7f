#include "lib/snapshot/device_file.h"

#include "lib/snapshot/device_records.h"
#include "lib/snapshot/elf_format.h"
#include "lib/snapshot/view.h"

#include <inttypes.h>
#include <libdeflate.h>

#define DEVICE_LIMIT 4096
#define SETS_LIMIT 64 /* of a thread */

/* Records are far smaller than what we make of them, so each kind has a limit for the whole file.
 */
enum counted { SPACES, IMAGES, KERNELS, GROUPS, THREADS, LANES, SMALL_ROWS, COUNTED };

static const struct {
	const char *name;
	uint64_t most;
} limits[COUNTED] = {
	{ "address spaces", DEVICE_LIMIT },
	{ "code images", 512 * KIB },
	{ "kernel launches", MIB },
	{ "work-groups", MIB },
	{ "threads", MIB },
	{ "lanes", 16 * MIB },
	{ "runs of memory, register sets, faults and problems", 16 * MIB },
};

struct part {
	uint64_t *counts; /* the file's */
	struct snapshot *snapshot;
	const struct dump *dump;
	struct view *view;
	struct device *device;
	struct range state, memory; /* what the dump has of them */
	uint64_t image_bytes;
	bool malformed;
};

#define each_row(type, row, cursor, fields)                                                        \
	for (struct type row = { 0 }; record_read(cursor, fields, &row); row = (struct type){ 0 })

static bool require(struct part *part, bool condition)
{
	part->malformed |= !condition;
	return !part->malformed;
}

static bool admit(struct part *part, enum counted kind, uint64_t count)
{
	part->counts[kind] += MIN(count, limits[kind].most + 1);
	return require(part, part->counts[kind] <= limits[kind].most);
}

static void read_problems(struct part *part, struct cursor *cursor)
{
	each_row(problem, problem, cursor, problem_fields)
		if (require(part, problem.kind && problem.message) && admit(part, SMALL_ROWS, 1))
			array_push(&part->snapshot->problems, problem);
}

static void read_device(struct part *part, struct cursor *cursor)
{
	struct device_row row = { 0 };

	if (!require(part, record_read(cursor, device_row_fields, &row) && !part->device &&
				   row.device.kind && admit(part, SPACES, row.spaces) &&
				   (row.word_size == 4 || row.word_size == 8) &&
				   part->snapshot->devices.count < DEVICE_LIMIT))
		return;
	part->device = snapshot_add_device(part->snapshot, row.device.kind);
	*part->device = row.device;
	part->device->machine = (uint16_t)row.machine;
	part->device->encoding = (struct encoding){ (uint8_t)row.word_size, row.big_endian };
	while (part->device->spaces.count < row.spaces)
		device_add_space(part->device);
}

static void read_kernels(struct part *part, struct cursor *cursor)
{
	each_row(kernel, kernel, cursor, kernel_fields) {
		kernel.number = part->device->kernels.count;
		if (admit(part, KERNELS, 1))
			*device_add_kernel(part->device) = kernel;
	}
}

static void read_groups(struct part *part, struct cursor *cursor)
{
	struct device *device = part->device;

	each_row(group_row, row, cursor, group_row_fields) {
		if (!require(part,
			     admit(part, GROUPS, 1) && (!row.kernel.known ||
							row.kernel.value < device->kernels.count)))
			return;
		if (row.kernel.known)
			row.group.kernel = device->kernels.items[row.kernel.value];
		*device_add_group(device, NULL) = row.group;
	}
}

static extent_list *owned_memory(const struct device *device, uint64_t kind, uint64_t owner)
{
	if (kind == OWNER_SPACE && owner < device->spaces.count)
		return &device->spaces.items[owner]->memory;
	if (kind == OWNER_GROUP && owner < device->groups.count)
		return &device->groups.items[owner]->shared;
	return NULL;
}

/* How much of a span lies within the first `limit` bytes. */
static uint64_t size_within(uint64_t limit, uint64_t offset, uint64_t size)
{
	return offset < limit ? MIN(size, limit - offset) : 0;
}

static void read_extents(struct part *part, struct cursor *cursor)
{
	each_row(extent_row, row, cursor, extent_row_fields) {
		extent_list *memory = owned_memory(part->device, row.owner_kind, row.owner);
		const struct extent *last = memory ? array_last(memory) : NULL;
		uint64_t stored = size_within(range_size(part->memory), row.offset.value,
					      range_size(row.range));

		if (!memory) /* a newer release may know more owners */
			continue;
		if (!require(part, admit(part, SMALL_ROWS, 1) && row.range.start < row.range.end &&
					   (!last || last->range.end <= row.range.start)))
			return;
		if (!row.offset.known)
			array_add(memory, row.range);
		else if (stored)
			array_add(memory, { row.range.start, row.range.start + stored },
				  part->dump->source,
				  part->dump->offset + part->memory.start + row.offset.value);
	}
}

static void read_images(struct part *part, struct cursor *cursor)
{
	each_row(image_row, row, cursor, image_row_fields) {
		if (!require(part, row.space < part->device->spaces.count && row.file.path) ||
		    !row.file.size ||
		    size_within(range_size(part->memory), row.file.offset, row.file.size) <
			    row.file.size)
			continue;
		/* Each is copied when it is opened, so they may not overlap. */
		part->image_bytes += row.file.size;
		if (!admit(part, IMAGES, 1) ||
		    !require(part, part->image_bytes <= range_size(part->memory)))
			return;
		row.file.source = part->dump->source;
		row.file.offset += part->dump->offset + part->memory.start;
		array_push(&part->device->spaces.items[row.space]->images, row.file);
	}
}

/* Has no data unless all of it is there. */
static struct bytes state_bytes(const struct part *part, uint64_t offset, uint64_t size)
{
	if (!size || size_within(range_size(part->state), offset, size) < size)
		return (struct bytes){ 0 };
	return view_bytes(part->view, part->state.start + offset, size);
}

static void read_lanes(const struct part *part, const struct thread_row *row, struct thread *thread)
{
	size_t size = (size_t)__builtin_popcountll(row->placed) * ITEM_SIZE;
	struct cursor items = { state_bytes(part, row->items_at, size), PART_ENCODING };

	for (uint64_t number = 0; number < (row->simd_width ?: MOST_LANES); number++) {
		if (!(row->live >> number & 1))
			continue;

		struct lane *lane =
			array_add(&thread->lanes, (uint8_t)number, row->active >> number & 1);

		if (!(row->placed >> number & 1))
			continue;
		for (size_t axis = 0; axis < 3; axis++)
			lane->item[axis] = (uint32_t)cursor_number(&items, sizeof(uint32_t));
		lane->item_known = !items.overrun;
	}
}

static void read_threads(struct part *part, struct cursor *cursor)
{
	struct device *device = part->device;

	each_row(thread_row, row, cursor, thread_row_fields) {
		if (!require(part,
			     admit(part, THREADS, 1) &&
				     admit(part, LANES, (uint64_t)__builtin_popcountll(row.live)) &&
				     row.space < device->spaces.count &&
				     row.simd_width <= MOST_LANES &&
				     (!row.group.known || row.group.value < device->groups.count)))
			return;

		struct thread *thread = array_add(&device->threads, 0);

		*thread = row.thread;
		thread->inner_tid = thread->tid;
		thread->space = device->spaces.items[row.space];
		thread->group = row.group.known ? device->groups.items[row.group.value] : NULL;
		thread->simd_width = (uint32_t)row.simd_width;
		read_lanes(part, &row, thread);
	}
}

static void read_register_sets(struct part *part, struct cursor *cursor)
{
	each_row(register_set_row, row, cursor, register_set_row_fields) {
		struct bytes bytes = state_bytes(part, row.offset, row.size);

		/* Half a set would make the wrong register its last one. */
		if (require(part, admit(part, SMALL_ROWS, 1) &&
					  row.thread < part->device->threads.count &&
					  row.width <= row.size &&
					  part->device->threads.items[row.thread].registers.count <
						  SETS_LIMIT) &&
		    bytes.data)
			array_add(&part->device->threads.items[row.thread].registers,
				  (uint32_t)row.type, bytes, (uint32_t)row.width);
	}
}

static void read_lane_faults(struct part *part, struct cursor *cursor)
{
	each_row(lane_fault_row, row, cursor, lane_fault_row_fields)
		if (require(part, row.thread < part->device->threads.count))
			array_each(lane, &part->device->threads.items[row.thread].lanes)
				if (lane->number == row.lane)
					lane->fault = row.fault;
}

static void read_stray_faults(struct part *part, struct cursor *cursor)
{
	each_row(stray_fault, fault, cursor, stray_fault_fields)
		if (require(part, fault.name) && admit(part, SMALL_ROWS, 1))
			array_push(&part->device->faults, fault);
}

/* In the order of enum part_note. */
static void (*const note_readers[])(struct part *, struct cursor *) = {
	read_problems, read_device,  read_kernels,	 read_groups,	   read_extents,
	read_images,   read_threads, read_register_sets, read_lane_faults, read_stray_faults,
};

static struct error *read_index(struct part *part, struct bytes index)
{
	struct cursor notes = { index, PART_ENCODING };
	struct elf_note note;

	while (!part->malformed && elf_note_next(&notes, 4, &note)) {
		struct cursor records = { note.contents, PART_ENCODING };

		if (note.type - PART_PROBLEMS < COUNT_OF(note_readers) &&
		    require(part, part->device || note.type <= PART_DEVICE))
			note_readers[note.type - PART_PROBLEMS](part, &records);
		require(part, !records.overrun);
	}
	for (size_t kind = 0; kind < COUNTED; kind++)
		if (part->counts[kind] > limits[kind].most)
			return error_new("the file passes the limit of %" PRIu64 " %s",
					 limits[kind].most, limits[kind].name);
	return require(part, !notes.overrun) ? NULL : error_new("its index is malformed");
}

/* Takes the next `size` bytes off `left`, or as many as there are. */
static struct range take(struct range *left, uint64_t size, bool *cut)
{
	struct range taken = { left->start, left->start + MIN(size, range_size(*left)) };

	*cut |= range_size(taken) < size;
	left->start = taken.end;
	return taken;
}

/* Advances `left` past the part, or to its end if there is no telling where the next starts. */
static struct error *read_part(struct part *part, struct range *left)
{
	struct bytes bytes = view_bytes(part->view, left->start, PART_HEADER_SIZE);
	struct cursor header = { bytes, PART_ENCODING };
	struct range rest = { left->start + bytes.size, left->end };
	bool cut = false;

	left->start = left->end;
	if (!bytes.data)
		return error_new("it is cut short");

	struct bytes magic = cursor_take(&header, strlen(PART_MAGIC));
	uint64_t version = cursor_number(&header, 4);
	struct range index = take(&rest, cursor_number(&header, 8), &cut);
	bool index_cut = cut;

	part->state = take(&rest, cursor_number(&header, 8), &cut);
	part->memory = take(&rest, cursor_number(&header, 8), &cut);

	uint64_t index_checksum = cursor_number(&header, 4);

	if (!bytes_equal(magic, (struct bytes)LITERAL_BYTES(PART_MAGIC)) ||
	    cursor_number(&header, 4) != libdeflate_crc32(0, bytes.data, bytes.size - 4))
		return error_new("its header is damaged");
	*left = rest;
	if (version > PART_VERSION)
		return error_new("it has format version %" PRIu64 ", and this release reads up to "
				 "%d; use a newer panalyze",
				 version, PART_VERSION);
	if (index_cut)
		return error_new("it is cut short");

	struct bytes records = view_bytes(part->view, index.start, range_size(index));

	if (!records.size || libdeflate_crc32(0, records.data, records.size) != index_checksum)
		return error_new("its index is damaged");
	TRY(read_index(part, records));
	return cut ? error_new("it is cut short, and lacks some registers or memory") : NULL;
}

struct error *device_file_read(struct snapshot *snapshot, const struct dump *dump)
{
	struct range left = { 0, dump->size };
	uint64_t counts[COUNTED] = { 0 };
	struct error *error = NULL;

	if (!dump->size)
		return error_new("the devices' state is cut off");

	struct view *view = view_create(dump->source, dump->offset, dump->size);

	if (!view)
		return error_system("cannot map the devices' state");
	array_add(&snapshot->sources, &view->source);
	for (size_t number = 1; left.start < left.end; number++) {
		struct part part = { counts, snapshot, dump, view };

		if (number > DEVICE_LIMIT)
			return error ?: error_new("it has more than %d parts", DEVICE_LIMIT);
		error_keep_first(&error, error_wrap(read_part(&part, &left),
						    "part %zu of the devices' state", number));
	}
	return error;
}
