/* The layout of a device file's part, which its writer and reader share. */
#pragma once

#include "lib/snapshot/records.h"

#define PART_MAGIC "PCAPDEVS"
#define PART_VERSION 1
/* The magic, the version, three sizes, and the checksums of the index and of all that. */
#define PART_HEADER_SIZE 44
#define PART_ENCODING ((struct encoding){ 8, false })
#define ITEM_SIZE (3 * sizeof(uint32_t))

/* Records refer only to those of earlier notes, by their place among them. */
enum part_note {
	PART_PROBLEMS = 0x50430101,
	PART_DEVICE,
	PART_KERNELS,
	PART_GROUPS,
	PART_EXTENTS,
	PART_IMAGES,
	PART_THREADS,
	PART_REGISTER_SETS,
	PART_LANE_FAULTS,
	PART_STRAY_FAULTS,
};

struct device_row {
	struct device device;
	uint64_t machine, word_size, big_endian, spaces;
};

struct group_row {
	struct maybe kernel;
	struct work_group group;
};

enum extent_owner { OWNER_SPACE, OWNER_GROUP };

struct extent_row {
	uint64_t owner_kind, owner;
	struct range range;
	struct maybe offset; /* in the part's memory; unknown for zeros */
};

struct image_row {
	uint64_t space;
	struct kept_file file; /* its offset is in the part's memory */
};

/* Lanes are masks, since a record for each would outweigh the rest of the index. */
struct thread_row {
	uint64_t space;
	struct maybe group;
	uint64_t simd_width, live, active, placed;
	uint64_t items_at; /* in the part's state: x, y and z for each lane in `placed` */
	struct thread thread;
};

struct register_set_row {
	uint64_t thread, type, width;
	uint64_t offset, size; /* in the part's state */
};

struct lane_fault_row {
	uint64_t thread, lane;
	const char *fault;
};

/* clang-format off */
#define FIELDS_XYZ(type, member) FIELD(type, member[0]), FIELD(type, member[1]), FIELD(type, member[2])

static const struct field device_row_fields[] = {
	FIELD(device_row, device.kind), FIELD(device_row, device.name),
	FIELD(device_row, device.isa), FIELD(device_row, machine), FIELD(device_row, word_size),
	FIELD(device_row, big_endian), FIELD(device_row, spaces),
	FIELD(device_row, device.taken_at), FIELD(device_row, device.pause), { FIELD_END },
};
static const struct field kernel_fields[] = {
	FIELD(kernel, id), FIELD(kernel, name), FIELD(kernel, status), FIELD(kernel, entry),
	FIELD(kernel, host_tid), FIELDS_XYZ(kernel, groups), FIELDS_XYZ(kernel, group_size),
	{ FIELD_END },
};
static const struct field group_row_fields[] = {
	FIELD(group_row, kernel), FIELDS_XYZ(group_row, group.id), { FIELD_END },
};
static const struct field extent_row_fields[] = {
	FIELD(extent_row, owner_kind), FIELD(extent_row, owner), FIELD(extent_row, range.start),
	FIELD(extent_row, range.end), FIELD(extent_row, offset), { FIELD_END },
};
static const struct field image_row_fields[] = {
	FIELD(image_row, space), FIELD(image_row, file.address), FIELD(image_row, file.offset),
	FIELD(image_row, file.size), FIELD(image_row, file.path), { FIELD_END },
};
static const struct field thread_row_fields[] = {
	FIELD(thread_row, space), FIELD(thread_row, group), FIELD(thread_row, simd_width),
	FIELD(thread_row, live), FIELD(thread_row, active), FIELD(thread_row, placed),
	FIELD(thread_row, items_at), FIELD(thread_row, thread.tid), FIELD(thread_row, thread.name),
	FIELD(thread_row, thread.state), FIELD(thread_row, thread.fault),
	FIELD(thread_row, thread.pc), FIELD(thread_row, thread.sp), FIELD(thread_row, thread.unit),
	FIELD(thread_row, thread.slot), FIELD(thread_row, thread.fault_pc),
	FIELD(thread_row, thread.fault_address), FIELD(thread_row, thread.workgroup), { FIELD_END },
};
static const struct field register_set_row_fields[] = {
	FIELD(register_set_row, thread), FIELD(register_set_row, type),
	FIELD(register_set_row, width), FIELD(register_set_row, offset),
	FIELD(register_set_row, size), { FIELD_END },
};
static const struct field lane_fault_row_fields[] = {
	FIELD(lane_fault_row, thread), FIELD(lane_fault_row, lane), FIELD(lane_fault_row, fault),
	{ FIELD_END },
};
static const struct field stray_fault_fields[] = {
	FIELD(stray_fault, name), FIELD(stray_fault, unit), FIELD(stray_fault, pc),
	FIELD(stray_fault, address), { FIELD_END },
};
/* clang-format on */
