#include "capture/nvidia/dump.h"

#include "capture/nvidia/faults.h"
#include "capture/nvidia/names.h"
#include "lib/base/clock.h"
#include "lib/base/map.h"
#include "lib/debuginfo/nvidia.h"

#include <inttypes.h>

#define WARP_LANES 32
/* A full H100 has 8,448 warps. Rows are far smaller than what we make of them. */
#define DEVICE_LIMIT 128
#define ROW_LIMIT (512 * KIB)
/* Each device lists every allocation. */
#define LISTED_ALLOCATION_LIMIT (4 * MIB)
/* Of a lane's local memory, and so of any set of registers. */
#define PART_SIZE_LIMIT (16 * MIB)

struct gpu {
	struct device *device;
	struct map contexts, grids; /* by id: the context's row, and the kernel */
	ARRAY(struct bytes) sms, grid_rows;
	address_list grid_of_group;
};

/* A section of rows, each of which may have sections of its own. */
struct table {
	enum cuda_section_kind kind;
	struct bytes bytes;
	size_t row_size, count;
	struct gpu *gpu;
	size_t first;		   /* the index, in its list, of what row 0 became */
	uint64_t sm;		   /* that it lies under */
	struct lane_state *states; /* of a table of lanes, one for each row */
};

struct reader {
	struct snapshot *snapshot;
	const struct dump *dump;
	struct cuda_file file;
	struct bytes strings;
	ARRAY(struct gpu *) gpus;
	struct map tables; /* by section */
	extent_list memory;
	struct maybe taken_at;
	uint64_t bytes_left, rows_left; /* tables cannot overlap */
	size_t unusable;		/* sections */
	struct arena scratch;
};

static const struct {
	enum cuda_section_kind parent;
	size_t row_size; /* the least; 0 if it has no children */
} shapes[CUDA_KINDS] = {
	[CUDA_DEVICES] = { 0, DEVICE_ROW },
	[CUDA_CONTEXTS] = { CUDA_DEVICES, CONTEXT_ROW },
	[CUDA_MODULES] = { CUDA_CONTEXTS, MODULE_ROW },
	[CUDA_LOADED_IMAGE] = { CUDA_MODULES },
	[CUDA_GRIDS] = { CUDA_DEVICES, GRID_ROW },
	[CUDA_PARAMETERS] = { CUDA_GRIDS },
	[CUDA_SMS] = { CUDA_DEVICES, SM_ROW },
	[CUDA_BLOCKS] = { CUDA_SMS, BLOCK_ROW },
	[CUDA_SHARED_MEMORY] = { CUDA_BLOCKS },
	[CUDA_WARPS] = { CUDA_BLOCKS, WARP_ROW },
	[CUDA_UNIFORM_REGISTERS] = { CUDA_WARPS },
	[CUDA_UNIFORM_PREDICATES] = { CUDA_WARPS },
	[CUDA_BARRIERS] = { CUDA_WARPS },
	[CUDA_LANES] = { CUDA_WARPS, LANE_ROW },
	[CUDA_LOCAL_MEMORY] = { CUDA_LANES },
	[CUDA_REGISTERS] = { CUDA_LANES },
	[CUDA_PREDICATES] = { CUDA_LANES },
	[CUDA_BACKTRACE] = { CUDA_LANES },
};

static struct bytes table_row(const struct table *table, size_t row)
{
	return (struct bytes){ table->bytes.data + row * table->row_size, table->row_size };
}

/* NULL if it is empty. */
static const char *row_text(const struct reader *reader, struct bytes row, size_t offset)
{
	struct cursor cursor = { reader->strings };

	cursor_take(&cursor, offset < row.size ? row_u64(row, offset) : UINT64_MAX);

	const char *text = cursor_text(&cursor);

	return text && *text ? text : NULL;
}

static const char *exception_name(struct reader *reader, uint32_t code)
{
	if (!code || cuda_exception_name(code))
		return cuda_exception_name(code);
	return arena_format(&reader->snapshot->arena, "CUDA exception %" PRId32, (int32_t)code);
}

static void add_device(struct reader *reader, struct bytes row)
{
	struct gpu *gpu = *array_add(&reader->gpus, arena_alloc(&reader->scratch, sizeof(*gpu)));
	struct device *device = gpu->device = snapshot_add_device(reader->snapshot, "nvidia");

	device->name = row_text(reader, row, DEVICE_NAME);
	device->isa = row_text(reader, row, DEVICE_ISA);
	device->machine = EM_CUDA;
	device->encoding = (struct encoding){ 8 };
	device_add_space(device);
}

static void add_grid(struct gpu *gpu, struct bytes row)
{
	struct kernel *kernel = device_add_kernel(gpu->device);
	uint32_t tid = row_u32(row, GRID_TID);

	kernel->id = known(row_u64(row, GRID_ID));
	kernel->entry = known(row_u64(row, GRID_ENTRY));
	kernel->status = cuda_grid_status(row_u32(row, GRID_STATUS));
	kernel->host_tid = (struct maybe){ tid, tid != 0 };
	for (size_t axis = 0; axis < 3; axis++) {
		kernel->groups[axis] = known(row_u32(row, GRID_BLOCKS + 4 * axis));
		kernel->group_size[axis] = known(row_u32(row, GRID_BLOCK_SIZE + 4 * axis));
	}
	array_push(&gpu->grid_rows, row);
	map_put(&gpu->grids, kernel->id.value, kernel);
}

static void add_block(struct gpu *gpu, struct bytes row)
{
	struct work_group *group = device_add_group(gpu->device, NULL);

	for (size_t axis = 0; axis < 3; axis++)
		group->id[axis] = known(row_u32(row, BLOCK_INDEX + 4 * axis));
	array_add(&gpu->grid_of_group, row_u64(row, BLOCK_GRID));
}

/* The masks say which lanes live, whether or not the dump has a row for them. */
static void add_warp(struct reader *reader, const struct table *table, struct bytes row,
		     const struct work_group *group)
{
	static const struct lane_state lost;
	struct device *device = table->gpu->device;
	uint32_t valid = row_u32(row, WARP_VALID), active = row_u32(row, WARP_ACTIVE);
	struct thread *thread =
		array_add(&device->threads, device->spaces.items[0], .simd_width = WARP_LANES,
			  .group = group, .state = row_u32(row, WARP_TRAPPED) ? "trapped" : NULL,
			  .unit = known(table->sm), .slot = known(row_u32(row, WARP_ID)),
			  .fault_pc = { row_u64(row, WARP_PC), row_u32(row, WARP_HAS_PC) != 0 });

	thread->name = arena_format(&reader->snapshot->arena, "SM %" PRIu64 " warp %" PRIu64,
				    table->sm, thread->slot.value);
	thread->lanes.capacity = (size_t)__builtin_popcount(valid);
	thread->lanes.items = must_resize(NULL, thread->lanes.capacity, sizeof(struct lane));
	for (; valid; valid &= valid - 1) {
		int number = __builtin_ctz(valid);

		array_add(&thread->lanes, (uint8_t)number, active >> number & 1, .own = &lost);
	}
}

static void add_lane(struct reader *reader, struct thread *thread, struct bytes row,
		     struct lane_state *state)
{
	struct lane *lane = (struct lane *)thread_lane(thread, row_u32(row, LANE_ID));

	if (!lane)
		return;
	state->pc = row_u64(row, LANE_PC);
	state->call_depth = row_u32(row, LANE_DEPTH);
	state->scheduling = cuda_lane_state(row_u32(row, LANE_STATE));
	lane->own = state;
	lane->fault = exception_name(reader, row_u32(row, LANE_EXCEPTION));
	lane->item_known = true;
	for (size_t axis = 0; axis < 3; axis++)
		lane->item[axis] = row_u32(row, LANE_INDEX + 4 * axis);
}

/* `owner` is the index of what the parent's row became. */
static void add_row(struct reader *reader, struct table *table, size_t index, size_t owner)
{
	struct bytes row = table_row(table, index);
	struct gpu *gpu = table->gpu;

	switch (table->kind) {
	case CUDA_CONTEXTS:
		map_put(&gpu->contexts, row_u64(row, CONTEXT_ID), (void *)row.data);
		break;
	case CUDA_GRIDS:
		add_grid(gpu, row);
		break;
	case CUDA_SMS:
		array_push(&gpu->sms, row);
		break;
	case CUDA_BLOCKS:
		add_block(gpu, row);
		break;
	case CUDA_WARPS:
		add_warp(reader, table, row, gpu->device->groups.items[owner]);
		break;
	case CUDA_LANES:
		add_lane(reader, &gpu->device->threads.items[owner], row, &table->states[index]);
		break;
	default:
		break;
	}
}

static bool spend(uint64_t *left, uint64_t amount)
{
	if (amount > *left)
		return false;
	*left -= amount;
	return true;
}

static bool take_rows(struct reader *reader, const struct cuda_section *section, size_t least,
		      struct table *table)
{
	table->bytes = view_bytes(reader->file.view, section->offset, section->size);
	table->row_size = to_size(section->row_size);
	if (section->size && (!table->bytes.data || section->row_size < least ||
			      !spend(&reader->bytes_left, section->size)))
		return false;
	table->count = to_size(section->size ? section->size / section->row_size : 0);
	return true;
}

static const struct table *table_at(struct reader *reader, size_t index);

/* A parent may come after its child. Each is of a higher kind, so this ends. */
static const struct table *parent_of(struct reader *reader, const struct cuda_section *section)
{
	const struct table *parent = map_get(&reader->tables, section->parent);
	enum cuda_section_kind kind = shapes[section->kind].parent;

	if (!parent && section->parent < reader->file.count &&
	    cuda_file_section(&reader->file, section->parent).kind == kind)
		parent = table_at(reader, section->parent);
	return parent && parent->kind == kind && section->parent_row < parent->count ? parent
										     : NULL;
}

static bool read_devices(struct reader *reader, struct table *table)
{
	table->first = reader->gpus.count;
	if (table->first + table->count > DEVICE_LIMIT)
		return false;
	for (size_t i = 0; i < table->count; i++)
		add_device(reader, table_row(table, i));
	return true;
}

static bool read_table(struct reader *reader, const struct cuda_section *section,
		       struct table *table)
{
	if (!take_rows(reader, section, shapes[section->kind].row_size, table))
		return false;
	if (table->kind == CUDA_DEVICES)
		return read_devices(reader, table);

	const struct table *parent = parent_of(reader, section);

	if (!parent || (table->kind == CUDA_LANES ? table->count > WARP_LANES
						  : !spend(&reader->rows_left, table->count)))
		return false;

	size_t owner = parent->first + section->parent_row;
	const struct device *device =
		(table->gpu = parent->gpu ?: reader->gpus.items[owner])->device;

	table->sm = parent->kind == CUDA_SMS
			    ? row_u32(table_row(parent, section->parent_row), SM_ID)
			    : parent->sm;
	table->first = table->kind == CUDA_GRIDS    ? device->kernels.count
		       : table->kind == CUDA_BLOCKS ? device->groups.count
						    : device->threads.count;
	if (table->kind == CUDA_LANES)
		table->states = arena_alloc(&reader->snapshot->arena,
					    table->count * sizeof(struct lane_state));
	for (size_t i = 0; i < table->count; i++)
		add_row(reader, table, i, owner);
	return true;
}

/* One that is unusable has no rows. */
static const struct table *table_at(struct reader *reader, size_t index)
{
	struct table *table = map_get(&reader->tables, index);
	struct cuda_section section = cuda_file_section(&reader->file, index);

	if (table)
		return table;
	table = arena_alloc(&reader->scratch, sizeof(*table));
	table->kind = section.kind;
	map_put(&reader->tables, index, table);
	if (!read_table(reader, &section, table)) {
		table->count = 0;
		reader->unusable++;
	}
	return table;
}

/*
 * For a lane in one of the driver's calls, such as assert, a driver may give the pc of the
 * program's own frame, and repeat it for each hidden one. They would pass for a recursion.
 */
static void drop_hidden_frames(struct lane_state *state, uint32_t hidden)
{
	if (!hidden || hidden > state->caller_count || state->callers[hidden - 1] != state->pc)
		return;
	state->callers += hidden;
	state->caller_count -= hidden;
	state->call_depth -= hidden;
}

static struct bytes small_contents(const struct reader *reader, const struct cuda_section *section)
{
	return view_bytes(reader->file.view, section->offset, MIN(section->size, PART_SIZE_LIMIT));
}

static bool read_callers(struct reader *reader, const struct cuda_section *section,
			 struct bytes lane, struct lane_state *state)
{
	struct table rows = { 0 };

	if (!state->call_depth || state->callers)
		return true;
	if (!take_rows(reader, section, CALLER_ROW, &rows))
		return false;
	state->caller_count = (uint32_t)MIN(rows.count, state->call_depth);

	uint64_t *callers =
		arena_alloc(&reader->snapshot->arena, state->caller_count * sizeof(*callers));

	for (size_t i = 0; i < rows.count; i++) {
		uint32_t level = row_u32(table_row(&rows, i), CALLER_LEVEL);

		if (level < state->caller_count)
			callers[level] = row_u64(table_row(&rows, i), CALLER_PC);
	}
	state->callers = callers;
	drop_hidden_frames(state, row_u32(lane, LANE_SYSCALL_DEPTH));
	return true;
}

static bool read_lane_part(struct reader *reader, const struct cuda_section *section,
			   struct bytes lane, struct lane_state *state)
{
	if (section->kind == CUDA_BACKTRACE)
		return read_callers(reader, section, lane, state);

	struct bytes *part = section->kind == CUDA_REGISTERS	? &state->registers
			     : section->kind == CUDA_PREDICATES ? &state->predicates
								: &state->local;

	if (part == &state->local)
		state->local_start = section->address;
	*part = small_contents(reader, section);
	return part->size == section->size;
}

/* Of a cut file, as much as is there. */
static bool add_memory(const struct reader *reader, const struct cuda_section *section,
		       uint64_t start, extent_list *memory)
{
	struct view *view = reader->file.view;
	uint64_t size = MIN(section->size, view->size - MIN(view->size, section->offset));

	if (size && size <= UINT64_MAX - start)
		array_add(memory, { start, start + size }, &view->source, section->offset);
	return size == section->size;
}

static bool add_image(struct reader *reader, const struct cuda_section *section,
		      struct space *space)
{
	const struct dump *dump = reader->dump;

	if (section->offset > dump->size || section->size > dump->size - section->offset ||
	    !spend(&reader->bytes_left, section->size) || !spend(&reader->rows_left, 1))
		return false;
	array_add(&space->images,
		  arena_format(&reader->snapshot->arena, "[cubin %zu]", space->images.count + 1),
		  .offset = dump->offset + section->offset, .size = section->size,
		  .source = dump->source);
	return true;
}

static bool add_warp_registers(const struct reader *reader, const struct cuda_section *section,
			       struct thread *thread)
{
	uint32_t type = section->kind == CUDA_UNIFORM_REGISTERS	   ? NVIDIA_UNIFORM_REGISTERS
			: section->kind == CUDA_UNIFORM_PREDICATES ? NVIDIA_UNIFORM_PREDICATES
								   : NVIDIA_BARRIERS;
	struct bytes bytes = small_contents(reader, section);

	if (!thread_register_set(thread, type))
		array_add(&thread->registers, type, bytes);
	return bytes.size == section->size;
}

static bool read_leaf(struct reader *reader, const struct cuda_section *section)
{
	const struct table *parent = parent_of(reader, section);

	if (!parent)
		return false;

	struct device *device = parent->gpu->device;
	size_t row = section->parent_row, owner = parent->first + row;
	extent_list *memory;

	switch (parent->kind) {
	case CUDA_LANES:
		return read_lane_part(reader, section, table_row(parent, row),
				      &parent->states[row]);
	case CUDA_WARPS:
		return add_warp_registers(reader, section, &device->threads.items[owner]);
	case CUDA_BLOCKS:
		memory = &device->groups.items[owner]->shared;
		return !memory->count && add_memory(reader, section, 0, memory);
	case CUDA_GRIDS:
		memory = &device->kernels.items[owner]->parameters;
		return !memory->count &&
		       add_memory(reader, section, row_u64(table_row(parent, row), GRID_PARAMETERS),
				  memory);
	default:
		return add_image(reader, section, device->spaces.items[0]);
	}
}

static void read_section(struct reader *reader, size_t index)
{
	struct cuda_section section = cuda_file_section(&reader->file, index);

	if (shapes[section.kind].row_size) {
		table_at(reader, index);
	} else if (shapes[section.kind].parent) {
		reader->unusable += !read_leaf(reader, &section);
	} else if (section.kind == CUDA_GLOBAL_MEMORY || section.kind == CUDA_MANAGED_MEMORY) {
		reader->unusable += !spend(&reader->rows_left, 1) ||
				    !add_memory(reader, &section, section.address, &reader->memory);
	} else if (section.kind == CUDA_METADATA) {
		uint32_t seconds = row_u32(small_contents(reader, &section), METADATA_TIME);

		reader->taken_at = (struct maybe){ seconds * SECOND, seconds != 0 };
	}
}

static void link_kernels(struct gpu *gpu)
{
	struct device *device = gpu->device;

	for (size_t i = 0; i < gpu->grid_of_group.count; i++)
		device->groups.items[i]->kernel = map_get(&gpu->grids, gpu->grid_of_group.items[i]);
	for (size_t i = 0; i < gpu->grid_rows.count; i++) {
		uint64_t id = row_u64(gpu->grid_rows.items[i], GRID_CONTEXT);
		struct bytes context = { map_get(&gpu->contexts, id), CONTEXT_ROW };

		if (context.data) {
			device->kernels.items[i]->shared_window =
				known(row_u64(context, CONTEXT_SHARED));
			device->kernels.items[i]->local_window =
				known(row_u64(context, CONTEXT_LOCAL));
		}
	}
}

static const char *sm_exception(struct reader *reader, struct bytes sm)
{
	uint32_t code = row_u32(sm, SM_EXCEPTION);

	return code && !cuda_exception_name(code) && row_text(reader, sm, SM_TEXT)
		       ? row_text(reader, sm, SM_TEXT)
		       : exception_name(reader, code);
}

static void read_faults(struct reader *reader, struct gpu *gpu)
{
	AUTO_ARRAY sm_fault_list faults = { 0 };

	array_each(sm, &gpu->sms)
		if (row_u32(*sm, SM_EXCEPTION))
			array_add(&faults, sm_exception(reader, *sm), known(row_u32(*sm, SM_ID)),
				  { row_u64(*sm, SM_PC), row_u32(*sm, SM_HAS_PC) != 0 });
	cuda_place_faults(gpu->device, &faults);
}

static int compare_warps(const void *a, const void *b)
{
	const struct thread *left = a, *right = b;

	return COMPARE(left->unit.value, right->unit.value)
		       ?: COMPARE(left->slot.value, right->slot.value);
}

static void finish_device(struct reader *reader, struct gpu *gpu)
{
	struct device *device = gpu->device;
	struct space *space = device->spaces.items[0];

	device->taken_at = reader->dump->taken_at.known ? reader->dump->taken_at : reader->taken_at;
	device->pause = reader->dump->pause;
	array_sort(&device->threads, compare_warps);
	link_kernels(gpu);
	read_faults(reader, gpu);
	/* All devices of a process share one address space. */
	array_each(extent, &reader->memory) {
		array_push(&space->memory, *extent);
		array_add(&space->mappings, extent->range);
	}
	map_free(&gpu->contexts, NULL);
	map_free(&gpu->grids, NULL);
	array_free(&gpu->sms);
	array_free(&gpu->grid_rows);
	array_free(&gpu->grid_of_group);
}

struct error *cuda_dump_read(struct snapshot *snapshot, const struct dump *dump)
{
	struct reader reader = { snapshot, dump, .bytes_left = dump->size, .rows_left = ROW_LIMIT };

	TRY(cuda_file_open(dump->source, dump->offset, dump->size, &reader.file));
	array_add(&snapshot->sources, &reader.file.view->source);
	reader.strings = cuda_file_strings(&reader.file);
	for (size_t i = 1; i < reader.file.count; i++)
		read_section(&reader, i);
	memory_sort(&reader.memory);
	while (reader.memory.count * reader.gpus.count > LISTED_ALLOCATION_LIMIT) {
		reader.memory.count--;
		reader.unusable++;
	}
	array_each(gpu, &reader.gpus)
		finish_device(&reader, *gpu);
	if (reader.unusable) {
		snapshot->complete = false;
		snapshot_add_problem(
			snapshot, "gpu", "copy the file again, or take another dump",
			"%zu sections of the CUDA dump are cut or damaged, or pass the "
			"limit of %" PRIu64
			" warps, blocks, modules and allocations, or of %" PRIu64
			" allocations times devices; they are left out",
			reader.unusable, ROW_LIMIT, LISTED_ALLOCATION_LIMIT);
	}

	bool has_devices = reader.gpus.count;

	array_free(&reader.gpus);
	array_free(&reader.memory);
	map_free(&reader.tables, NULL);
	arena_free(&reader.scratch);
	return has_devices ? NULL : error_new("the CUDA dump lists no device");
}

uint64_t cuda_dump_host_tid(const struct dump *dump)
{
	struct cuda_file file = { 0 };
	struct error *error = cuda_file_open(dump->source, dump->offset, dump->size, &file);
	uint64_t tid = 0;

	if (error) {
		error_free(error);
		return 0;
	}
	for (size_t i = 1; i < file.count && !tid; i++) {
		struct cuda_section section = cuda_file_section(&file, i);

		if (section.kind == CUDA_CONTEXTS)
			tid = row_u32(view_bytes(file.view, section.offset, section.size),
				      CONTEXT_TID);
	}
	file.view->source.destroy(&file.view->source);
	return tid;
}
