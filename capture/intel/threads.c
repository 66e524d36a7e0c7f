#include "capture/intel/threads.h"

#define WIDEST 32
#define NARROW_REGISTER_SIZE 32
#define LARGEST_GROUP 4096
#define WIDTHLESS_VERSION 2 /* the newest implicit arguments, with padding for the SIMD width */

/* The start of the implicit arguments, which the driver writes for each launch. */
struct implicit_arguments {
	uint8_t size, version, dimensions, simd_width;
	uint32_t local_size[3];
	uint64_t global_size[3], printf_buffer, global_offset[3], local_ids;
	uint32_t group_count[3];
};

struct launch {
	struct kernel *kernel;
	bool described;
	struct implicit_arguments arguments;
};

struct decoder {
	struct tile *tile;
	struct pages *pages;
	struct map launches, groups;
	size_t uncounted, unplaced; /* threads of unknown width, and of unknown pc */
};

static struct maybe word(const struct thread *thread, enum intel_register_set set, size_t index)
{
	return intel_word(thread, set, index, sizeof(uint32_t));
}

static struct maybe base(const struct thread *thread, enum intel_base which)
{
	return intel_word(thread, INTEL_BASES, which, sizeof(uint64_t));
}

/* A heapless device has no bases, so only the images tell the high bits. */
static struct maybe code_address(struct kernel_codes *codes, const struct thread *thread,
				 struct maybe offset)
{
	struct maybe start = base(thread, INTEL_CODE_BASE);

	if (!offset.known)
		return offset;
	if (!start.known)
		return kernel_codes_complete(codes, (uint32_t)offset.value);
	return known(intel_canonical(start.value + offset.value));
}

static struct maybe find_pc(struct tile *tile, const struct thread *thread)
{
	struct maybe pc = code_address(&tile->codes, thread, word(thread, INTEL_CONTROL, 2));

	return pc.known ? pc : thread->pc;
}

const struct kernel_code *thread_code(struct tile *tile, const struct thread *thread)
{
	const struct kernel_code *here = kernel_code_at(&tile->codes, find_pc(tile, thread).value);

	if (here && here->name)
		return here;

	struct maybe entry = code_address(&tile->codes, thread, word(thread, INTEL_DEBUG, 1));
	const struct kernel_code *first = kernel_code_at(&tile->codes, entry.value);

	return first && first->name ? first : here;
}

static struct maybe launch_address(const struct thread *thread)
{
	struct maybe start = base(thread, INTEL_GENERAL_BASE), offset = word(thread, INTEL_GRF, 0);

	if (start.known && offset.known)
		return known(intel_canonical(start.value + round_down(offset.value, 64)));

	/* A heapless device keeps the whole address in r0. */
	uint64_t whole = intel_word(thread, INTEL_GRF, 7, sizeof(uint64_t)).value;

	return (struct maybe){ intel_canonical(whole),
			       whole && word(thread, INTEL_MODE_FLAGS, 0).value & 1 };
}

/* A kernel that was built without them has its own arguments in their place. */
static bool make_sense(const struct implicit_arguments *arguments, const struct kernel_code *code)
{
	uint8_t width = arguments->simd_width;

	for (size_t axis = 0; axis < 3; axis++) {
		uint64_t size = arguments->local_size[axis];

		if (!size || size > LARGEST_GROUP || !arguments->group_count[axis] ||
		    round_up(arguments->global_size[axis], size) !=
			    size * arguments->group_count[axis])
			return false;
	}
	return arguments->version <= WIDTHLESS_VERSION && arguments->size >= sizeof(*arguments) &&
	       arguments->dimensions >= 1 && arguments->dimensions <= 3 &&
	       intel_is_simd_width(width) &&
	       (!code || !code->simd_width || code->simd_width == width);
}

static const struct launch *find_launch(struct decoder *decoder, const struct thread *thread,
					const struct kernel_code *code)
{
	struct maybe address = launch_address(thread);
	uint64_t key = hash_number(address.value, code ? code->range.start : 0);
	struct launch *launch = map_get(&decoder->launches, key);

	if (launch)
		return launch;
	launch = NEW(struct launch);
	map_put(&decoder->launches, key, launch);
	if (!address.known && !code)
		return launch;

	struct kernel *kernel = launch->kernel = device_add_kernel(decoder->tile->device);

	kernel->id = address;
	kernel->status = "active";
	if (code && code->name)
		kernel->entry = known(code->range.start);
	launch->described =
		address.known && pages_read(decoder->pages, address.value, &launch->arguments,
					    sizeof(launch->arguments));
	if (launch->arguments.version == WIDTHLESS_VERSION)
		launch->arguments.simd_width = code ? (uint8_t)code->simd_width : 0;
	launch->described = launch->described && make_sense(&launch->arguments, code);
	for (size_t axis = 0; launch->described && axis < 3; axis++) {
		kernel->groups[axis] = known(launch->arguments.group_count[axis]);
		kernel->group_size[axis] = known(launch->arguments.local_size[axis]);
	}
	return launch;
}

static const struct work_group *find_group(struct decoder *decoder, const struct thread *thread,
					   const struct launch *launch)
{
	struct maybe id[3] = { word(thread, INTEL_GRF, 1), word(thread, INTEL_GRF, 6),
			       word(thread, INTEL_GRF, 7) };
	uint64_t key = (uintptr_t)launch;
	/* Two launches that cannot be told apart must not share their local memory. */
	bool distinct = launch->kernel && launch->kernel->id.known, plausible = true;

	for (size_t axis = 0; axis < 3; axis++) {
		key = hash_number(key, id[axis].value);
		plausible &=
			id[axis].known && (!launch->described ||
					   id[axis].value < launch->arguments.group_count[axis]);
	}

	struct work_group *group = distinct && plausible ? map_get(&decoder->groups, key) : NULL;

	if (group)
		return group;
	group = device_add_group(decoder->tile->device, launch->kernel);
	if (plausible) {
		memcpy(group->id, id, sizeof(id));
		map_put(&decoder->groups, key, group);
	}
	return group;
}

static void add_lanes(struct decoder *decoder, struct thread *thread,
		      const struct sighting *sighting)
{
	const struct register_set *general = thread_register_set(thread, INTEL_GRF);
	struct maybe dispatched = word(thread, INTEL_STATE, 2);
	struct maybe enabled =
		sighting->active.known ? sighting->active : word(thread, INTEL_CHANNEL_ENABLE, 0);
	uint64_t live = dispatched.known ? dispatched.value : sighting->active.value;
	uint32_t width = thread->simd_width;

	/* Devices with narrow registers leave junk in the mask beyond the width. */
	if (!width && dispatched.known && (!general || general->width <= NARROW_REGISTER_SIZE)) {
		width = MAX(sighting->least_width, 8);
		decoder->uncounted += live >> width != 0;
	}
	decoder->uncounted += !enabled.known || !dispatched.known;
	for (uint8_t number = 0; enabled.known && number < (width ?: WIDEST); number++)
		if (live >> number & 1)
			array_add(&thread->lanes, number, enabled.value >> number & 1);
	/* An exception is the whole thread's, so its lane is known only if just one is active. */
	if (__builtin_popcountll(low_bits(live & enabled.value, width ?: WIDEST)) == 1)
		array_each(lane, &thread->lanes)
			lane->fault = lane->active ? thread->fault : NULL;
}

/* The table has x, y and z for each thread of a group, each a row of 16 or 32 lanes. */
static void place_lanes(struct decoder *decoder, struct thread *thread,
			const struct implicit_arguments *arguments)
{
	size_t width = arguments->simd_width, row = width == 1 ? 1 : MAX(width, 16);
	uint64_t index = word(thread, INTEL_GRF, 2).value & 0xff, items = 1;
	uint16_t ids[3 * WIDEST];
	size_t size = 3 * row * sizeof(*ids);

	for (size_t axis = 0; axis < 3; axis++)
		items *= arguments->local_size[axis];
	if (index * width >= items || !arguments->local_ids ||
	    !pages_read(decoder->pages, intel_canonical(arguments->local_ids) + index * size, ids,
			size))
		return;
	array_each(lane, &thread->lanes) {
		lane->item_known = true;
		for (size_t axis = 0; axis < 3; axis++) {
			lane->item[axis] = ids[axis * row + lane->number];
			lane->item_known &= lane->item[axis] < arguments->local_size[axis];
		}
	}
}

static void decode(struct decoder *decoder, struct thread *thread, struct sighting *sighting)
{
	thread->pc = find_pc(decoder->tile, thread);
	decoder->unplaced += !thread->pc.known;
	if (!thread->fault)
		thread->fault = exception_name(word(thread, INTEL_CONTROL, 1).value);
	sighting->code = thread_code(decoder->tile, thread);

	const struct launch *launch = find_launch(decoder, thread, sighting->code);

	thread->group = find_group(decoder, thread, launch);
	if (launch->described)
		thread->simd_width = launch->arguments.simd_width;
	else if (sighting->code)
		thread->simd_width = sighting->code->simd_width;
	add_lanes(decoder, thread, sighting);
	if (launch->described && thread->group->id[0].known)
		place_lanes(decoder, thread, &launch->arguments);
}

void threads_decode(struct tile *tile, struct pages *pages)
{
	struct decoder decoder = { tile, pages };

	for (size_t i = 0; i < tile->device->threads.count; i++) {
		pages->thread = i;
		decode(&decoder, &tile->device->threads.items[i], &tile->sightings.items[i]);
	}
	if (decoder.uncounted)
		work_report(tile->work, NULL,
			    "the SIMD width or mask of %zu threads of %s is unknown, so some of "
			    "their lanes may be missing",
			    decoder.uncounted, tile->device->name);
	if (decoder.unplaced)
		work_report(tile->work, NULL, "the pc of %zu threads of %s is unknown",
			    decoder.unplaced, tile->device->name);
	map_free(&decoder.launches, free);
	map_free(&decoder.groups, NULL);
}
