/* The route through Level Zero's debug API. Tiles are stopped one at a time. */
#include "capture/intel/routes.h"

#include "capture/intel/session.h"
#include "capture/intel/threads.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#include <unistd.h>

#define MOST_SETS 64
#define LARGEST_SET (64 * KIB)
#define RESCUE_TRIES 20

struct route {
	struct work *work;
	struct loader loader;
	uint32_t tiles; /* met so far */
	ze_result_t refusal;
	bool broken; /* a thread is lost in the driver */
};

struct set_list {
	uint32_t count;
	zet_debug_regset_properties_t items[MOST_SETS];
};

static bool read_memory(struct tile *tile, size_t thread, enum tile_memory memory, uint64_t address,
			void *data, size_t size)
{
	const struct session *session = tile->route;
	uint64_t number = thread == ANY_THREAD ? thread : tile->sightings.items[thread].handle;
	zet_debug_memory_space_desc_t place = { ZET_STRUCTURE_TYPE_DEBUG_MEMORY_SPACE_DESC,
						.address = address };

	if (memory == TILE_LOCAL) {
		place.type = ZET_DEBUG_MEMORY_SPACE_TYPE_SLM;
		place.address |= LOCAL_ADDRESS_MARK;
	}
	return !session->loader->zetDebugReadMemory(
		session->handle, session_thread(session, number), &place, size, data);
}

static struct range place_of(const zet_debug_event_t *event)
{
	return (struct range){ event->info.module.moduleBegin, event->info.module.moduleEnd };
}

/* Only a module's last event counts: one that is unloaded can no longer be read. */
static void read_images(void *context)
{
	struct session *session = context;
	bool had_some = session->tile.space->images.count;
	struct map last = { 0 };

	array_each(event, &session->module_events)
		map_put(&last, place_of(event).start, event);
	array_each(event, &session->module_events) {
		if (had_some)
			tile_remove_image(&session->tile, place_of(event));
		if (event == map_get(&last, place_of(event).start) &&
		    event->type == ZET_DEBUG_EVENT_TYPE_MODULE_LOAD)
			tile_add_image(&session->tile, place_of(event));
	}
	session->module_events.count = 0;
	map_free(&last, NULL);
}

static void prepare_sets(struct set_list *sets)
{
	sets->count = MOST_SETS;
	for (size_t i = 0; i < MOST_SETS; i++)
		sets->items[i] = (zet_debug_regset_properties_t){
			ZET_STRUCTURE_TYPE_DEBUG_REGSET_PROPERTIES
		};
}

static ze_result_t read_set(struct session *session, ze_device_thread_t id, struct thread *thread,
			    const zet_debug_regset_properties_t *set, uint32_t count)
{
	uint64_t size = (uint64_t)count * set->byteSize;

	if (!size || !(set->generalFlags & ZET_DEBUG_REGSET_FLAG_READABLE))
		return ZE_RESULT_SUCCESS;
	if (size > LARGEST_SET || !tile_may_read(&session->tile))
		return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;

	uint8_t *bytes = arena_alloc(&session->tile.snapshot->arena, size);
	ze_result_t result = session->loader->zetDebugReadRegisters(session->handle, id, set->type,
								    0, count, bytes);

	if (!result)
		array_add(&thread->registers, set->type, { bytes, to_size(size) }, set->byteSize);
	return result;
}

/* The device always claims 128 GRFs. An older loader cannot ask the thread, but its kernel knows.
 */
static bool read_thread(struct session *session, uint64_t number, const struct set_list *usual)
{
	const struct loader *loader = session->loader;
	ze_device_thread_t id = session_thread(session, number);
	struct thread *thread =
		tile_add_thread(&session->tile, (struct sighting){ number },
				(uint32_t[]){ id.slice, id.subslice, id.eu, id.thread });
	struct set_list own;
	bool whole = true;

	prepare_sets(&own);

	bool exact = loader->zetDebugGetThreadRegisterSetProperties &&
		     !loader->zetDebugGetThreadRegisterSetProperties(session->handle, id,
								     &own.count, own.items);
	const struct set_list *sets = exact ? &own : usual;
	const zet_debug_regset_properties_t *general = NULL;

	thread->unit = known(number / session->properties.numThreadsPerEU);
	for (const typeof(*general) *set = sets->items;
	     set < sets->items + MIN(sets->count, MOST_SETS); set++)
		if (set->type == INTEL_GRF)
			general = set;
		else
			whole &= !read_set(session, id, thread, set, set->count);

	if (session_saw_exception(session, number))
		thread->fault = exception_name(intel_word(thread, INTEL_CONTROL, 1, 4).value)
					?: "exception";

	const struct kernel_code *code = exact ? NULL : thread_code(&session->tile, thread);

	return general &&
	       !read_set(session, id, thread, general,
			 code && code->registers ? code->registers : general->count) &&
	       whole;
}

static void read_threads(void *context)
{
	struct session *session = context;
	struct tile *tile = &session->tile;
	struct set_list sets;
	size_t lacking = 0;

	read_images(session);
	tile_index_images(tile);
	prepare_sets(&sets);
	if (session->loader->zetDebugGetRegisterSetProperties(session->device, &sets.count,
							      sets.items))
		sets.count = 0;
	for (uint64_t number = 0; number < session_thread_count(session) && tile_may_read(tile);
	     number++)
		if (session_is_stopped(session, number))
			lacking += !read_thread(session, number, &sets) && !tile->late;
	if (lacking)
		work_report(tile->work, NULL,
			    "the driver withheld some registers of %zu threads of %s", lacking,
			    tile->device->name);
	tile_study(tile);
}

static char *name_of(struct session *session)
{
	ze_device_properties_t *device = &session->properties;
	ze_pci_ext_properties_t pci = { ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES };
	AUTO_FREE char *address = NULL;

	if (session->loader->zeDevicePciGetPropertiesExt &&
	    !session->loader->zeDevicePciGetPropertiesExt(session->device, &pci))
		address = must_format("%04x:%02x:%02x.%x", pci.address.domain, pci.address.bus,
				      pci.address.device, pci.address.function);
	device->name[ZE_MAX_DEVICE_NAME - 1] = '\0';
	return tile_name(device->name, address,
			 (struct maybe){ device->subdeviceId,
					 device->flags & ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE });
}

static struct error *apart(struct route *route, void (*read)(void *), struct session *session)
{
	struct error *error = route->work->rescuing ? NULL : work_apart(route->work, read, session);

	route->broken |= error != NULL;
	return error;
}

static struct error *stop_and_read(struct route *route, struct session *session)
{
	struct work *work = route->work;

	/* Images can be large, and need no stop. */
	TRY(apart(route, read_images, session));
	if (!work_may_read(work))
		return error_new("time ran out");
	work->held_tile = session->number;
	work->holding = true;

	struct error *error = session_stop(session) ?: apart(route, read_threads, session);
	struct error *stuck = session_resume(session);

	work->holding = stuck != NULL;
	route->broken |= stuck != NULL;
	work_report_error(work, NULL,
			  error_wrap(stuck, "on resuming %s", session->tile.device->name));
	return error;
}

static void capture_tile(struct route *route, struct session *session)
{
	struct work *work = route->work;
	struct tile *tile = &session->tile;
	AUTO_FREE char *name = name_of(session);
	struct error *error = tile_begin(tile, name);
	bool wanted =
		session_is_used(session) && (!work->rescuing || work->held_tile == session->number);

	if (work->rescuing) { /* which needs no file */
		error_free(error);
		error = NULL;
	}
	if (wanted && !error)
		error = route->broken ? error_new("the capture of another tile failed")
				      : stop_and_read(route, session);
	route->loader.zetDebugDetach(session->handle);
	array_each(fault, &session->faults)
		if (!error)
			array_push(&tile->device->faults, *fault);
	if (!error || !route->broken)
		tile_finish(tile, wanted && !error);
	work_report_error(work, work_may_read(work) ? NULL : GPU_LATE_ADVICE,
			  error_wrap(error, "%s", name));
	array_free(&session->faults);
}

typedef ARRAY(struct session *) session_list;

static ze_result_t attach(struct route *route, ze_device_handle_t device, session_list *sessions)
{
	const struct loader *loader = &route->loader;
	struct session session = {
		{ route->work, read_memory }, loader, device, .number = route->tiles++
	};
	zet_device_debug_properties_t debugging = { ZET_STRUCTURE_TYPE_DEVICE_DEBUG_PROPERTIES };
	zet_debug_config_t config = { (uint32_t)route->work->pid };
	ze_result_t result = session_read_properties(&session)
				     ?: loader->zetDeviceGetDebugProperties(device, &debugging);

	if (result || !(debugging.flags & ZET_DEVICE_DEBUG_PROPERTY_FLAG_ATTACH))
		return result ?: ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
	/* The kernel may take a moment to notice that the last worker is gone. */
	for (int tries = route->work->rescuing ? RESCUE_TRIES : 1; tries--; usleep(50000)) {
		work_show_life(route->work);
		result = loader->zetDebugAttach(device, &config, &session.handle);
		if (result != ZE_RESULT_ERROR_NOT_AVAILABLE || !tries)
			break;
	}
	if (result)
		return result;

	/* Never freed: a thread that is lost in the driver may come back to it. */
	struct session *kept = *array_add(sessions, NEW(struct session));

	*kept = session;
	kept->tile.route = kept;
	kept->attached_at = clock_now();
	return result;
}

/* A program need not use every GPU, so one that it has not opened is no problem by itself. */
static void report_refusal(struct route *route, ze_result_t result)
{
	const char *advice, *reason = attach_failure(result, &advice);

	if (result == route->refusal)
		return;
	route->refusal = result;
	if (reason)
		work_report(route->work, advice, "%s%s",
			    route->work->devices_size ? "another GPU: " : "", reason);
	else
		work_report_error(route->work, NULL, loader_error("zetDebugAttach", result));
}

/* Its tiles, or else the device as a whole: the two exclude each other. */
static void capture_device(struct route *route, ze_device_handle_t device, address_list *refusals)
{
	AUTO_ARRAY session_list sessions = { 0 };
	AUTO_ARRAY device_list tiles = { 0 };
	size_t before = refusals->count;

	loader_list_tiles(&route->loader, device, &tiles);
	array_each(tile, &tiles)
		array_add(refusals, attach(route, *tile, &sessions));
	if (!sessions.count) {
		refusals->count = before;
		array_add(refusals, attach(route, device, &sessions));
	}
	array_each(session, &sessions)
		capture_tile(route, *session);
}

void level_zero_route(struct work *work)
{
	static struct route route;
	AUTO_ARRAY device_list devices = { 0 };
	AUTO_ARRAY address_list refusals = { 0 };
	struct error *error = loader_open(&route.loader, &devices);

	route.work = work;
	work->unavailable = error != NULL;
	work_report_error(work,
			  "install Level Zero's loader (libze1) and Intel's driver; " KERNEL_ADVICE,
			  error);
	array_each(device, &devices) {
		if (route.broken || !work_may_read(work)) {
			work_report(work, route.broken ? NULL : GPU_LATE_ADVICE,
				    "%td more Intel GPUs were left alone",
				    devices.items + devices.count - device);
			break;
		}
		capture_device(&route, *device, &refusals);
	}
	array_sort(&refusals, address_compare);
	array_each(result, &refusals)
		if (*result && (*result != ZE_RESULT_NOT_READY || !work->devices_size))
			report_refusal(&route, (ze_result_t)*result);
	if (!work->devices_size && !work->problems_size)
		report_refusal(&route, ZE_RESULT_NOT_READY);
}
