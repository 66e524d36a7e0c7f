#include "capture/epiphany/cores.h"

#include "capture/epiphany/chip.h"
#include "capture/epiphany/programs.h"

/* Each core's space lists them all. */
#define EXTENT_LIMIT (4 * MIB)
#define MOST_CHIPS 4

static uint64_t base_of(const struct thread *core)
{
	return low_bits(core->unit.value, 2 * COLUMN_BITS) << CORE_SHIFT;
}

static void give_space(struct device *device, struct thread *core, const struct kept_file *image)
{
	const extent_list *global = &device->spaces.items[0]->memory;
	struct space *space = core->space = device_add_space(device);
	uint64_t base = base_of(core);

	array_each(extent, global)
		memory_add_part(&space->memory, extent, (struct range){ base, base + LOCAL_SIZE });
	array_each(extent, &space->memory)
		extent->range =
			(struct range){ extent->range.start - base, extent->range.end - base };
	array_each(extent, global)
		memory_add_part(&space->memory, extent, (struct range){ LOCAL_SIZE, UINT64_MAX });
	if (image)
		array_push(&space->images, *image);
}

static void add_mappings(struct snapshot *snapshot, struct device *device)
{
	struct space *mesh = device->spaces.items[0];

	array_each(core, &device->threads)
		if (core->unit.known)
			array_add(&mesh->mappings, { base_of(core), base_of(core) + LOCAL_SIZE },
				  .path = arena_format(&snapshot->arena, "[%s]",
						       core->name ?: "core"));

	size_t cores = mesh->mappings.count;

	array_sort(&mesh->mappings, range_compare);
	array_each(extent, &mesh->memory)
		if (!range_search(mesh->mappings.items, cores, sizeof(struct mapping),
				  extent->range.start))
			array_add(&mesh->mappings, extent->range, .path = "[shared DRAM]");
	array_sort(&mesh->mappings, range_compare);
}

static size_t chips_before(const struct snapshot *snapshot, const struct device *device)
{
	size_t count = 0;

	for (struct device *const *other = snapshot->devices.items; *other != device; other++)
		count += (*other)->machine == EM_EPIPHANY;
	return count;
}

struct error *cores_give_spaces(struct snapshot *snapshot, struct device *device,
				const struct epiphany_options *options)
{
	if (device->spaces.count != 1 || device->encoding.word_size != 4 ||
	    device->threads.count > MOST_CORES || chips_before(snapshot, device) >= MOST_CHIPS ||
	    device->spaces.items[0]->images.count > MOST_CORES ||
	    (uint64_t)device->threads.count * device->spaces.items[0]->memory.count >
		    EXTENT_LIMIT) {
		device->machine = EM_NONE;
		return error_new(
			"it has too many Epiphany chips, cores, programs or pieces of memory");
	}

	struct space *mesh = device->spaces.items[0];
	size_t embedded = mesh->images.count;
	struct error *error = NULL;

	/* A live chip has been given them already. */
	array_each(path, &options->programs)
		if (snapshot->path)
			error_keep_first(&error, programs_add(snapshot, mesh, *path));

	AUTO_FREE const struct kept_file **matches = programs_match(device);

	programs_report_unused(snapshot, device, matches, embedded);
	for (size_t i = 0; i < device->threads.count; i++) {
		struct thread *core = &device->threads.items[i];

		give_space(device, core, matches[i]);
		for (size_t earlier = 0; earlier < i; earlier++)
			core->space->repeats |= matches[earlier] == matches[i];
	}
	mesh->images.count = 0;
	add_mappings(snapshot, device);
	return error;
}
