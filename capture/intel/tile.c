#include "capture/intel/tile.h"

#include "capture/intel/selection.h"
#include "capture/intel/threads.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/snapshot/device_file.h"

#include <inttypes.h>

/* Small enough for one read not to hold up the resumption. */
#define PIECE_SIZE (256 * KIB)
#define IMAGE_LIMIT (4096 * MIB)

char *tile_name(const char *product, const char *pci_address, struct maybe number)
{
	struct buffer name = { 0 };

	buffer_add_text(&name, product);
	if (pci_address)
		buffer_format(&name, " [%s]", pci_address);
	if (number.known)
		buffer_format(&name, " tile %" PRIu64, number.value);
	return buffer_text(&name);
}

struct error *tile_begin(struct tile *tile, const char *name)
{
	int spool = file_open_scratch(tile->work->scratch_directory);

	tile->snapshot = snapshot_create();
	tile->device = snapshot_add_device(tile->snapshot, "intel");
	tile->device->name = arena_text(&tile->snapshot->arena, name);
	tile->device->machine = EM_INTELGT;
	tile->device->encoding = (struct encoding){ 8, false };
	tile->space = device_add_space(tile->device);
	if (spool < 0)
		return error_system("cannot make a file in %s", tile->work->scratch_directory);
	tile->spool = snapshot_add_source(tile->snapshot, spool);
	return NULL;
}

void tile_note_pause(struct tile *tile, uint64_t stopped_at)
{
	tile->device->pause = known(clock_now() - stopped_at);
	tile->device->taken_at =
		known(clock_nanoseconds(CLOCK_REALTIME) - tile->device->pause.value);
}

bool tile_may_read(struct tile *tile)
{
	work_show_life(tile->work);
	tile->late |= !work_may_read(tile->work);
	return !tile->late;
}

bool tile_spool(struct tile *tile, size_t thread, enum tile_memory memory, struct range range)
{
	AUTO_FREE void *piece = must_resize(NULL, MIN(range_size(range), PIECE_SIZE), 1);

	for (uint64_t done = 0, size; done < range_size(range); done += size) {
		size = MIN(range_size(range) - done, PIECE_SIZE);
		if (tile->spool_full || !tile_may_read(tile) ||
		    !tile->read(tile, thread, memory, range.start + done, piece, to_size(size)))
			return false;
		if (!file_write_at(tile->spool->fd, piece, to_size(size),
				   tile->spool_size + done)) {
			work_report_error(
				tile->work, "write the snapshot where there is more room",
				error_system("some memory of %s is missing", tile->device->name));
			tile->spool_full = true;
			return false;
		}
	}
	tile->spool_size += range_size(range);
	return true;
}

/* As gdb-oneapi names them. */
static const char *image_name(struct tile *tile, struct range place)
{
	return arena_format(&tile->snapshot->arena, "in-memory-%#" PRIx64 "-%#" PRIx64, place.start,
			    place.end);
}

void tile_add_image(struct tile *tile, struct range place)
{
	uint64_t offset = tile->spool_size;

	if (place.start >= place.end)
		return;
	if (range_size(place) <= IMAGE_LIMIT && tile_spool(tile, ANY_THREAD, TILE_GLOBAL, place))
		array_add(&tile->space->images, image_name(tile, place), .offset = offset,
			  range_size(place), tile->spool);
	else if (!tile->late)
		work_report(tile->work, NULL, "the code image %s of %s could not be read",
			    image_name(tile, place), tile->device->name);
}

void tile_remove_image(struct tile *tile, struct range place)
{
	const char *name = image_name(tile, place);
	size_t kept = 0;

	array_each(image, &tile->space->images)
		if (strcmp(image->path, name) != 0)
			tile->space->images.items[kept++] = *image;
	tile->space->images.count = kept;
}

void tile_index_images(struct tile *tile)
{
	kernel_codes_index(&tile->codes, tile->space);
}

struct thread *tile_add_thread(struct tile *tile, struct sighting sighting, const uint32_t *id)
{
	struct thread *thread = array_add(&tile->device->threads, tile->space);

	array_push(&tile->sightings, sighting);
	if (id) {
		thread->name = arena_format(&tile->snapshot->arena, "ZE %u.%u.%u.%u", id[0], id[1],
					    id[2], id[3]);
		thread->slot = known(id[3]);
	}
	return thread;
}

void tile_study(struct tile *tile)
{
	struct pages pages = { tile, TILE_GLOBAL };

	pages_serve(&pages, &tile->space->memory, UINT64_MAX);
	threads_decode(tile, &pages);
	selection_read(tile, &pages);
	pages_finish(&pages, &tile->space->memory);
}

static void save(struct tile *tile)
{
	struct work *work = tile->work;
	uint64_t size = work->devices_size;

	if (tile->late)
		work_report(work, GPU_LATE_ADVICE,
			    "time ran out on %s, so some of its threads or memory are missing",
			    tile->device->name);
	work_show_life(work);
	work_report_error(
		work, "write the snapshot where there is more room",
		device_file_append(work->devices, &size, &(struct snapshot){ 0 }, tile->device));
	if (!work->taken_at)
		work->taken_at = tile->device->taken_at.value;
	work->pause = MAX(work->pause, tile->device->pause.value);
	work->devices_size = size;
}

void tile_finish(struct tile *tile, bool keep)
{
	if (keep && !tile->work->cancelled && !tile->work->rescuing)
		save(tile);
	kernel_codes_free(&tile->codes);
	snapshot_destroy(tile->snapshot);
	array_free(&tile->sightings);
}

const char *exception_name(uint64_t status)
{
	if (status & STATUS_PAGE_FAULT)
		return "page fault";
	if (status & 1U << 31)
		return "breakpoint";
	if (status & STATUS_ILLEGAL_OPCODE)
		return "illegal opcode";
	if (status & STATUS_SOFTWARE)
		return "software exception";
	/* The other bits that the driver takes for an exception. */
	return status & (1U << 27 | 7U << 21) ? "exception" : NULL;
}
