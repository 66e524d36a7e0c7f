#include "lib/snapshot/device_file.h"

#include "lib/base/file.h"
#include "lib/base/map.h"
#include "lib/snapshot/device_records.h"

#include <libdeflate.h>

#define PIECE_SIZE MIB

struct part {
	const struct device *device;
	struct buffer index, items;
	uint64_t state_size, memory_size;
	ARRAY(struct extent) copies; /* what the memory holds, in order */
	struct map places;	     /* of spaces and groups: where the device lists each */
};

static uint64_t add_copy(struct part *part, const struct source *source, uint64_t offset,
			 uint64_t size)
{
	struct extent *last = array_last(&part->copies);
	uint64_t at = part->memory_size;

	part->memory_size += size;
	if (last && last->source == source && last->offset + range_size(last->range) == offset)
		last->range.end += size;
	else
		array_add(&part->copies, { at, at + size }, source, offset);
	return at;
}

typedef ARRAY(struct extent_row) extent_rows;

static void add_extents(struct part *part, extent_rows *rows, enum extent_owner kind, size_t owner,
			const extent_list *memory)
{
	array_each(extent, memory) {
		struct extent_row *row = array_add(rows, kind, owner, extent->range);

		if (extent->source)
			row->offset = known(add_copy(part, extent->source, extent->offset,
						     range_size(extent->range)));
	}
}

static void index_kernels(struct part *part)
{
	AUTO_ARRAY ARRAY(struct kernel) kernels = { 0 };
	AUTO_ARRAY ARRAY(struct group_row) groups = { 0 };

	array_each(kernel, &part->device->kernels)
		array_push(&kernels, **kernel);
	array_each(group, &part->device->groups) {
		const struct kernel *kernel = (*group)->kernel;

		array_add(&groups, { kernel ? kernel->number : 0, kernel != NULL }, **group);
		map_put(&part->places, (uintptr_t)*group, group);
	}
	WRITE_ALL(&part->index, PART_KERNELS, kernel_fields, &kernels);
	WRITE_ALL(&part->index, PART_GROUPS, group_row_fields, &groups);
}

static void index_memory(struct part *part)
{
	const struct device *device = part->device;
	AUTO_ARRAY ARRAY(struct image_row) images = { 0 };
	AUTO_ARRAY extent_rows extents = { 0 };

	/* Code comes first: of a cut file, it is worth the most. */
	for (size_t i = 0; i < device->spaces.count; i++) {
		array_each(image, &device->spaces.items[i]->images)
			array_add(&images, i, *image)->file.offset =
				add_copy(part, image->source, image->offset, image->size);
		map_put(&part->places, (uintptr_t)device->spaces.items[i],
			&device->spaces.items[i]);
	}
	for (size_t i = 0; i < device->groups.count; i++)
		add_extents(part, &extents, OWNER_GROUP, i, &device->groups.items[i]->shared);
	for (size_t i = 0; i < device->spaces.count; i++)
		add_extents(part, &extents, OWNER_SPACE, i, &device->spaces.items[i]->memory);
	WRITE_ALL(&part->index, PART_EXTENTS, extent_row_fields, &extents);
	WRITE_ALL(&part->index, PART_IMAGES, image_row_fields, &images);
}

static struct thread_row describe_thread(struct part *part, const struct thread *thread)
{
	struct space **space = map_get(&part->places, (uintptr_t)thread->space);
	struct work_group **group = map_get(&part->places, (uintptr_t)thread->group);
	struct thread_row row = { (uint64_t)(space - part->device->spaces.items),
				  .simd_width = thread->simd_width, .items_at = part->items.size,
				  .thread = *thread };

	if (group)
		row.group = known((uint64_t)(group - part->device->groups.items));
	array_each(lane, &thread->lanes) {
		row.live |= UINT64_C(1) << lane->number;
		row.active |= (uint64_t)lane->active << lane->number;
		row.placed |= (uint64_t)lane->item_known << lane->number;
		for (size_t axis = 0; lane->item_known && axis < 3; axis++)
			buffer_add_number(&part->items, lane->item[axis], sizeof(uint32_t));
	}
	return row;
}

static void index_threads(struct part *part)
{
	AUTO_ARRAY ARRAY(struct thread_row) threads = { 0 };
	AUTO_ARRAY ARRAY(struct register_set_row) sets = { 0 };
	AUTO_ARRAY ARRAY(struct lane_fault_row) faults = { 0 };

	array_each(thread, &part->device->threads) {
		array_each(lane, &thread->lanes)
			if (lane->fault)
				array_add(&faults, threads.count, lane->number, lane->fault);
		array_push(&threads, describe_thread(part, thread));
	}
	part->state_size = part->items.size;
	for (size_t i = 0; i < threads.count; i++) {
		array_each(set, &part->device->threads.items[i].registers) {
			array_add(&sets, i, set->type, set->width, part->state_size,
				  set->bytes.size);
			part->state_size += set->bytes.size;
		}
	}
	WRITE_ALL(&part->index, PART_THREADS, thread_row_fields, &threads);
	WRITE_ALL(&part->index, PART_REGISTER_SETS, register_set_row_fields, &sets);
	WRITE_ALL(&part->index, PART_LANE_FAULTS, lane_fault_row_fields, &faults);
}

static void index_device(struct part *part)
{
	const struct device *device = part->device;
	struct device_row row = { *device, device->machine, device->encoding.word_size,
				  device->encoding.big_endian, device->spaces.count };

	records_write(&part->index, PART_DEVICE, device_row_fields, &row, 1, 0);
	index_kernels(part);
	index_memory(part);
	index_threads(part);
	WRITE_ALL(&part->index, PART_STRAY_FAULTS, stray_fault_fields, &device->faults);
}

struct output {
	int fd;
	uint64_t at;
	struct buffer pending;
};

static struct error *flush(struct output *output)
{
	if (!file_write_at(output->fd, output->pending.data, output->pending.size, output->at))
		return error_system("cannot save the device's state");
	output->at += output->pending.size;
	output->pending.size = 0;
	return NULL;
}

static struct error *put(struct output *output, const void *data, size_t size)
{
	buffer_add(&output->pending, data, size);
	return output->pending.size < PIECE_SIZE ? NULL : flush(output);
}

static struct error *put_copy(struct output *output, const struct extent *copy)
{
	for (uint64_t done = 0, size; done < range_size(copy->range); done += size) {
		size = MIN(range_size(copy->range) - done, PIECE_SIZE);
		if (source_read(copy->source, buffer_room(&output->pending, to_size(size)),
				to_size(size), copy->offset + done) < size)
			return error_new("cannot read back the copy of the device's memory");
		output->pending.size += to_size(size);
		TRY(put(output, NULL, 0));
	}
	return NULL;
}

static struct error *put_part(struct output *output, const struct part *part)
{
	struct buffer *header = &output->pending;

	buffer_add_text(header, PART_MAGIC);
	buffer_add_number(header, PART_VERSION, 4);
	buffer_add_number(header, part->index.size, 8);
	buffer_add_number(header, part->state_size, 8);
	buffer_add_number(header, part->memory_size, 8);
	buffer_add_number(header, libdeflate_crc32(0, part->index.data, part->index.size), 4);
	buffer_add_number(header, libdeflate_crc32(0, header->data, header->size), 4);
	TRY(put(output, part->index.data, part->index.size));
	TRY(put(output, part->items.data, part->items.size));
	for (size_t i = 0; part->device && i < part->device->threads.count; i++)
		array_each(set, &part->device->threads.items[i].registers)
			TRY(put(output, set->bytes.data, set->bytes.size));
	array_each(copy, &part->copies)
		TRY(put_copy(output, copy));
	return flush(output);
}

struct error *device_file_append(int fd, uint64_t *size, const struct snapshot *snapshot,
				 const struct device *device)
{
	struct part part = { device, { .encoding = PART_ENCODING }, { .encoding = PART_ENCODING } };
	struct output output = { fd, *size, { .encoding = PART_ENCODING } };

	WRITE_ALL(&part.index, PART_PROBLEMS, problem_fields, &snapshot->problems);
	if (device)
		index_device(&part);

	struct error *error = put_part(&output, &part);

	if (!error)
		*size = output.at;
	buffer_free(&output.pending);
	buffer_free(&part.index);
	buffer_free(&part.items);
	array_free(&part.copies);
	map_free(&part.places, NULL);
	return error;
}
