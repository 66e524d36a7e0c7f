/*
 * Stands in for Intel's Level Zero driver, on the GPU that intel_scene.py wrote to the file "gpu".
 * Threads stay as they are left in that file, and each misuse goes to "misuse". Under the loader's
 * name, it stands in for a loader too: one that can ask a thread for its register sets.
 *
 * TROUBLE="CALL N WHAT" spoils the Nth call of that name, or each if N is 0. WHAT is a result, or:
 *   hang, slow, crash   as they say
 *   kill                raises SIGKILL
 *   pause               makes the file "paused", and waits for the file "go"
 * With NO_TILE_SESSIONS set, only the whole device can be attached, and it shows the first tile.
 * With PROGRAM_ENDS, the session ends in place of an answer to the interrupt.
 */
#include "common.h"

#include <fcntl.h>
#include <level_zero/zet_ddi.h>
#include <signal.h>

#include <sys/stat.h>

#include <level_zero/ze_ddi.h>

#define MOST_TILES 12
#define MOST_EVENTS 256
#define INTERRUPTED (1U << 26 | 1U << 30)
#define PAGE_FAULT (1U << 16)
#define SET_GRF 1
#define SET_CONTROL 6

enum { RUNNING, STOPPED, STOPPED_UNREPORTED };
enum { REGION_GLOBAL, REGION_LOCAL, REGION_IMAGE };

/* The file is these, in 64-bit words. */
struct set {
	uint64_t type, count, width, offset;
};

struct region {
	uint64_t kind, group, address, size, offset;
};

struct thread {
	uint64_t state, tile, number, group, registers;
	uint64_t exception; /* that it runs into as it is interrupted; cr0 shows the low word */
};

static struct scene {
	uint64_t tiles, slices, subslices, eus, slots, set_count, region_count, thread_count;
	uint64_t stray_fault, troubled_calls, interrupts, attached[MOST_TILES];
	struct set sets[];
} * scene;

static struct region *regions;
static struct thread *threads;

/* The last is the whole device. */
static struct device {
	struct thread **threads;
	zet_debug_event_t events[MOST_EVENTS];
	unsigned sent, heard, unacknowledged;
	bool attached, interrupting;
} devices[MOST_TILES + 1], *const root = &devices[MOST_TILES];

static ze_result_t misuse(const char *what)
{
	FILE *log = fopen("misuse", "a");

	fprintf(log, "%s\n", what);
	fclose(log);
	return ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

#define REQUIRE(condition)                                                                         \
	if (!(condition))                                                                          \
	return misuse(#condition)

static ze_result_t trouble(const char *call)
{
	const char *wanted = getenv("TROUBLE") ?: "";
	char *what;

	if (strncmp(wanted, call, strlen(call)) != 0 || wanted[strlen(call)] != ' ')
		return ZE_RESULT_SUCCESS;

	uint64_t nth = strtoul(wanted + strlen(call), &what, 10);

	if (++scene->troubled_calls != nth && nth)
		return ZE_RESULT_SUCCESS;
	while (!strcmp(what, " hang"))
		pause();
	if (!strcmp(what, " crash") || !strcmp(what, " kill"))
		raise(what[1] == 'c' ? SIGSEGV : SIGKILL);
	if (!strcmp(what, " slow"))
		usleep(25000);
	if (!strcmp(what, " pause"))
		for (close(creat("paused", 0600)); access("go", F_OK);)
			usleep(1000);
	return (ze_result_t)strtoul(what, NULL, 0);
}

#define MAY_FAIL                                                                                   \
	do {                                                                                       \
		ze_result_t spoilt = trouble(__func__);                                            \
		if (spoilt)                                                                        \
			return spoilt;                                                             \
	} while (0)

#define SESSION(handle)                                                                            \
	struct device *device = (struct device *)(handle);                                         \
	REQUIRE(device->attached);                                                                 \
	MAY_FAIL

static uint64_t tile_of(const struct device *device)
{
	return device == root ? 0 : (uint64_t)(device - devices);
}

static uint64_t threads_per_tile(void)
{
	return scene->slices * scene->subslices * scene->eus * scene->slots;
}

static bool is_all(ze_device_thread_t id)
{
	return (id.slice & id.subslice & id.eu & id.thread) == UINT32_MAX;
}

/* NULL unless it is known to have stopped. */
static struct thread *stopped_thread(const struct device *device, ze_device_thread_t id)
{
	if (id.slice >= scene->slices || id.subslice >= scene->subslices || id.eu >= scene->eus ||
	    id.thread >= scene->slots) {
		misuse("no such thread");
		return NULL;
	}

	struct thread *thread =
		device->threads[((id.slice * scene->subslices + id.subslice) * scene->eus + id.eu) *
					scene->slots +
				id.thread];

	return thread && thread->state == STOPPED ? thread : NULL;
}

static const struct set *set_of(uint32_t type)
{
	for (size_t i = 0; i < scene->set_count; i++)
		if (scene->sets[i].type == type)
			return &scene->sets[i];
	return NULL;
}

static uint32_t *control_of(const struct thread *thread)
{
	return (uint32_t *)((char *)scene + thread->registers + set_of(SET_CONTROL)->offset);
}

static zet_debug_event_t *post(struct device *device, zet_debug_event_type_t type)
{
	zet_debug_event_t *event = &device->events[device->sent++ % MOST_EVENTS];

	*event = (zet_debug_event_t){ type };
	return event;
}

static void stop_by_exception(struct device *device, struct thread *thread)
{
	uint64_t eu = thread->number / scene->slots, subslice = eu / scene->eus;

	thread->state = STOPPED_UNREPORTED;
	post(device, ZET_DEBUG_EVENT_TYPE_THREAD_STOPPED)->info.thread.thread =
		(ze_device_thread_t){ (uint32_t)(subslice / scene->subslices),
				      (uint32_t)(subslice % scene->subslices),
				      (uint32_t)(eu % scene->eus),
				      (uint32_t)(thread->number % scene->slots) };
}

ze_result_t zeInit(ze_init_flags_t flags)
{
	int fd = open("gpu", O_RDWR);
	struct stat status;

	(void)flags;
	puts("the driver prints what it likes");
	fflush(stdout);
	if (fd < 0 || fstat(fd, &status))
		return ZE_RESULT_ERROR_UNINITIALIZED;
	REQUIRE(getenv("ZET_ENABLE_PROGRAM_DEBUGGING") && !getenv("ZE_AFFINITY_MASK"));
	scene = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	regions = (struct region *)(scene->sets + scene->set_count);
	threads = (struct thread *)(regions + scene->region_count);
	for (size_t i = 0; i < scene->tiles; i++)
		devices[i].threads = calloc(threads_per_tile(), sizeof(struct thread *));
	root->threads = devices[0].threads;
	for (size_t i = 0; i < scene->thread_count; i++)
		devices[threads[i].tile].threads[threads[i].number] = &threads[i];
	MAY_FAIL;
	return ZE_RESULT_SUCCESS;
}

static ze_result_t list(void *handles, uint32_t *count, struct device *first, uint64_t present)
{
	*count = (uint32_t)(*count && *count < present ? *count : present);
	for (uint32_t i = 0; handles && i < *count; i++)
		((struct device **)handles)[i] = first + i;
	return ZE_RESULT_SUCCESS;
}

ze_result_t zeDriverGet(uint32_t *count, ze_driver_handle_t *handles)
{
	return list(handles, count, root, 1);
}

ze_result_t zeDeviceGet(ze_driver_handle_t driver, uint32_t *count, ze_device_handle_t *handles)
{
	(void)driver;
	return list(handles, count, root, 1);
}

ze_result_t zeDeviceGetSubDevices(ze_device_handle_t device, uint32_t *count,
				  ze_device_handle_t *handles)
{
	return list(handles, count, devices,
		    (struct device *)device == root && scene->tiles > 1 ? scene->tiles : 0);
}

ze_result_t zeDeviceGetProperties(ze_device_handle_t handle, ze_device_properties_t *properties)
{
	const struct device *device = (struct device *)handle;
	ze_eu_count_ext_t *working = properties->pNext;

	REQUIRE(properties->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
	REQUIRE(!working || (working->stype == ZE_STRUCTURE_TYPE_EU_COUNT_EXT && !working->pNext));
	if (working)
		working->numTotalEUs = (uint32_t)(threads_per_tile() / scene->slots);
	*properties = (ze_device_properties_t){
		properties->stype,
		working,
		.flags = device == root ? 0 : ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE,
		.subdeviceId = (uint32_t)tile_of(device),
		.numSlices = (uint32_t)scene->slices,
		/* With one slice, it counts a subslice that is fused off, and has no number for it.
		 */
		.numSubslicesPerSlice = (uint32_t)scene->subslices + (scene->slices == 1),
		.numEUsPerSubslice = (uint32_t)scene->eus,
		.numThreadsPerEU = (uint32_t)scene->slots,
		.name = "Stand-in GPU",
	};
	return ZE_RESULT_SUCCESS;
}

ze_result_t zeDevicePciGetPropertiesExt(ze_device_handle_t device, ze_pci_ext_properties_t *pci)
{
	(void)device;
	REQUIRE(pci->stype == ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES);
	pci->address = (ze_pci_address_ext_t){ .bus = 0x18 };
	return ZE_RESULT_SUCCESS;
}

ze_result_t zetDeviceGetDebugProperties(zet_device_handle_t device,
					zet_device_debug_properties_t *properties)
{
	(void)device;
	REQUIRE(properties->stype == ZET_STRUCTURE_TYPE_DEVICE_DEBUG_PROPERTIES);
	properties->flags = trouble(__func__) ? 0 : ZET_DEVICE_DEBUG_PROPERTY_FLAG_ATTACH;
	return ZE_RESULT_SUCCESS;
}

static void replay(struct device *device)
{
	post(device, ZET_DEBUG_EVENT_TYPE_PROCESS_ENTRY);
	/* A module without debug info, and one that is gone again. */
	post(device, ZET_DEBUG_EVENT_TYPE_MODULE_LOAD);
	post(device, ZET_DEBUG_EVENT_TYPE_MODULE_LOAD)->info.module =
		(zet_debug_event_info_module_t){ .moduleBegin = 0x1000, 0x2000 };
	post(device, ZET_DEBUG_EVENT_TYPE_MODULE_UNLOAD)->info.module =
		(zet_debug_event_info_module_t){ .moduleBegin = 0x1000, 0x2000 };
	for (const struct region *image = regions; image < regions + scene->region_count; image++) {
		if (image->kind != REGION_IMAGE)
			continue;

		zet_debug_event_t *event = post(device, ZET_DEBUG_EVENT_TYPE_MODULE_LOAD);

		event->flags = ZET_DEBUG_EVENT_FLAG_NEED_ACK;
		event->info.module.moduleBegin = image->address;
		event->info.module.moduleEnd = image->address + image->size;
	}
}

ze_result_t zetDebugAttach(zet_device_handle_t handle, const zet_debug_config_t *config,
			   zet_debug_session_handle_t *session)
{
	struct device *device = (struct device *)handle;
	bool used = false;

	MAY_FAIL;
	REQUIRE(config->pid && config->pid != (uint32_t)getpid() && !device->attached);
	if (device != root && getenv("NO_TILE_SESSIONS"))
		return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
	for (size_t i = 0; i < scene->tiles; i++)
		if (root->attached || (device == root && devices[i].attached))
			return ZE_RESULT_ERROR_NOT_AVAILABLE;
	device->attached = true;
	scene->attached[tile_of(device)] = true;
	*session = (zet_debug_session_handle_t)device;
	for (size_t i = 0; i < scene->thread_count; i++) {
		if (threads[i].tile != tile_of(device))
			continue;
		used = true;
		/* A new session knows nothing of what the last one left. */
		if (threads[i].state == STOPPED)
			threads[i].state = STOPPED_UNREPORTED;
	}
	if (used || !scene->thread_count)
		replay(device);
	return ZE_RESULT_SUCCESS;
}

ze_result_t zetDebugDetach(zet_debug_session_handle_t session)
{
	SESSION(session);
	REQUIRE(!device->interrupting && !device->unacknowledged);
	device->attached = false;
	scene->attached[tile_of(device)] = false;
	return ZE_RESULT_SUCCESS;
}

/* One answer for all; a thread with an exception gets an event of its own, after that. */
static void answer_interrupt(struct device *device)
{
	zet_debug_event_t *answer = post(device, ZET_DEBUG_EVENT_TYPE_THREAD_UNAVAILABLE);

	memset(&answer->info.thread.thread, 0xff, sizeof(ze_device_thread_t));
	for (struct thread *thread = threads; thread < threads + scene->thread_count; thread++) {
		if (thread->tile != tile_of(device))
			continue;
		control_of(thread)[1] |= INTERRUPTED | (uint32_t)thread->exception;
		if (thread->exception) {
			stop_by_exception(device, thread);
		} else {
			thread->state = STOPPED;
			answer->type = ZET_DEBUG_EVENT_TYPE_THREAD_STOPPED;
		}
	}
	if (scene->stray_fault)
		post(device, ZET_DEBUG_EVENT_TYPE_PAGE_FAULT)->info.page_fault =
			(zet_debug_event_info_page_fault_t){
				scene->stray_fault, UINT64_MAX,
				ZET_DEBUG_PAGE_FAULT_REASON_MAPPING_ERROR
			};
}

ze_result_t zetDebugReadEvent(zet_debug_session_handle_t session, uint64_t timeout,
			      zet_debug_event_t *event)
{
	SESSION(session);
	REQUIRE(timeout < 10000);
	/* The answer takes longer than one wait. */
	if (device->heard == device->sent) {
		if (device->interrupting)
			answer_interrupt(device);
		device->interrupting = false;
		usleep(200);
		return ZE_RESULT_NOT_READY;
	}
	*event = device->events[device->heard++ % MOST_EVENTS];
	device->unacknowledged += event->flags & ZET_DEBUG_EVENT_FLAG_NEED_ACK;

	ze_device_thread_t id = event->info.thread.thread;

	if (event->type == ZET_DEBUG_EVENT_TYPE_THREAD_STOPPED && !is_all(id))
		device->threads[((id.slice * scene->subslices + id.subslice) * scene->eus + id.eu) *
					scene->slots +
				id.thread]
			->state = STOPPED;
	return ZE_RESULT_SUCCESS;
}

ze_result_t zetDebugAcknowledgeEvent(zet_debug_session_handle_t session,
				     const zet_debug_event_t *event)
{
	SESSION(session);
	REQUIRE(event->flags & ZET_DEBUG_EVENT_FLAG_NEED_ACK && device->unacknowledged);
	device->unacknowledged--;
	return ZE_RESULT_SUCCESS;
}

ze_result_t zetDebugInterrupt(zet_debug_session_handle_t session, ze_device_thread_t id)
{
	SESSION(session);
	REQUIRE(is_all(id) && !device->interrupting);
	if (getenv("PROGRAM_ENDS")) {
		post(device, ZET_DEBUG_EVENT_TYPE_PROCESS_EXIT);
		post(device, ZET_DEBUG_EVENT_TYPE_DETACHED);
		return ZE_RESULT_SUCCESS;
	}
	device->interrupting = true;
	scene->interrupts++;
	return ZE_RESULT_SUCCESS;
}

static bool resume(struct device *device, struct thread *thread)
{
	if (!thread || thread->state != STOPPED)
		return false;
	if (control_of(thread)[1] & (INTERRUPTED | PAGE_FAULT))
		misuse("resumed with the interruption still set, or past a page fault");
	thread->state = RUNNING;
	if (thread->exception)
		stop_by_exception(device, thread);
	return true;
}

ze_result_t zetDebugResume(zet_debug_session_handle_t session, ze_device_thread_t id)
{
	bool any = false;

	SESSION(session);
	for (size_t i = 0; is_all(id) && i < threads_per_tile(); i++)
		any |= resume(device, device->threads[i]);
	if (!is_all(id))
		any = resume(device, stopped_thread(device, id));
	return any ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_NOT_AVAILABLE;
}

ze_result_t zetDebugReadMemory(zet_debug_session_handle_t session, ze_device_thread_t id,
			       const zet_debug_memory_space_desc_t *place, size_t size, void *data)
{
	SESSION(session);

	const struct thread *thread = is_all(id) ? NULL : stopped_thread(device, id);
	bool local = place->type == ZET_DEBUG_MEMORY_SPACE_TYPE_SLM;
	uint64_t high = place->address >> 47, address = place->address << 16 >> 16;

	if (!thread && !is_all(id))
		return ZE_RESULT_ERROR_NOT_AVAILABLE;
	REQUIRE(place->stype == ZET_STRUCTURE_TYPE_DEBUG_MEMORY_SPACE_DESC && size);
	REQUIRE(local ? thread && address >> 28 == 1 : high <= 1 || high == 0x1ffff);
	if (local)
		address -= 1 << 28;
	for (const struct region *region = regions; region < regions + scene->region_count;
	     region++) {
		if (local != (region->kind == REGION_LOCAL) ||
		    (local && region->group != thread->group) || address < region->address ||
		    address + size > region->address + region->size)
			continue;
		memcpy(data, (char *)scene + region->offset + (address - region->address), size);
		return ZE_RESULT_SUCCESS;
	}
	return local ? misuse("read past local memory") : ZE_RESULT_ERROR_UNKNOWN;
}

static ze_result_t list_sets(uint32_t *count, zet_debug_regset_properties_t *sets, bool exact)
{
	*count = (uint32_t)(*count && *count < scene->set_count ? *count : scene->set_count);
	for (uint32_t i = 0; sets && i < *count; i++) {
		const struct set *set = &scene->sets[i];

		REQUIRE(sets[i].stype == ZET_STRUCTURE_TYPE_DEBUG_REGSET_PROPERTIES);
		sets[i].type = (uint32_t)set->type;
		sets[i].generalFlags = ZET_DEBUG_REGSET_FLAG_READABLE;
		sets[i].count = set->type == SET_GRF && !exact ? 128 : (uint32_t)set->count;
		sets[i].byteSize = (uint32_t)set->width;
		sets[i].bitSize = 8 * sets[i].byteSize;
	}
	return ZE_RESULT_SUCCESS;
}

ze_result_t zetDebugGetRegisterSetProperties(zet_device_handle_t device, uint32_t *count,
					     zet_debug_regset_properties_t *sets)
{
	(void)device;
	return list_sets(count, sets, false);
}

ze_result_t zetDebugGetThreadRegisterSetProperties(zet_debug_session_handle_t, ze_device_thread_t,
						   uint32_t *, zet_debug_regset_properties_t *);

ze_result_t zetDebugGetThreadRegisterSetProperties(zet_debug_session_handle_t session,
						   ze_device_thread_t id, uint32_t *count,
						   zet_debug_regset_properties_t *sets)
{
	SESSION(session);
	return stopped_thread(device, id) ? list_sets(count, sets, true)
					  : ZE_RESULT_ERROR_NOT_AVAILABLE;
}

ze_result_t zetDebugReadRegisters(zet_debug_session_handle_t session, ze_device_thread_t id,
				  uint32_t type, uint32_t start, uint32_t count, void *data)
{
	const struct thread *thread = stopped_thread((struct device *)session, id);
	const struct set *set = set_of(type);

	if (!thread)
		return ZE_RESULT_ERROR_NOT_AVAILABLE;
	SESSION(session);
	REQUIRE(set && count && start + count <= set->count);
	memcpy(data, (char *)scene + thread->registers + set->offset + start * set->width,
	       count * set->width);
	return ZE_RESULT_SUCCESS;
}

ze_result_t zetDebugWriteRegisters(zet_debug_session_handle_t session, ze_device_thread_t id,
				   uint32_t type, uint32_t start, uint32_t count, void *data)
{
	SESSION(session);

	const struct thread *thread = stopped_thread(device, id);

	REQUIRE(thread && type == SET_CONTROL && !start && count == 1);
	control_of(thread)[1] &= ~INTERRUPTED;
	REQUIRE(!memcmp(control_of(thread), data, set_of(type)->width));
	return ZE_RESULT_SUCCESS;
}

#define TABLE(api, name, kind, ...)                                                                \
	ze_result_t api##Get##name##ProcAddrTable(ze_api_version_t version,                        \
						  api##_##kind##_dditable_t *table)                \
	{                                                                                          \
		(void)version;                                                                     \
		*table = (api##_##kind##_dditable_t){ __VA_ARGS__ };                               \
		return ZE_RESULT_SUCCESS;                                                          \
	}

TABLE(ze, Global, global, .pfnInit = zeInit)
TABLE(ze, Driver, driver, .pfnGet = zeDriverGet)
TABLE(ze, Device, device, .pfnGet = zeDeviceGet, .pfnGetSubDevices = zeDeviceGetSubDevices,
      .pfnGetProperties = zeDeviceGetProperties,
      .pfnPciGetPropertiesExt = zeDevicePciGetPropertiesExt)
TABLE(zet, Device, device, .pfnGetDebugProperties = zetDeviceGetDebugProperties)
TABLE(zet, Debug, debug, zetDebugAttach, zetDebugDetach, zetDebugReadEvent,
      zetDebugAcknowledgeEvent, zetDebugInterrupt, zetDebugResume, zetDebugReadMemory, NULL,
      zetDebugGetRegisterSetProperties, zetDebugReadRegisters, zetDebugWriteRegisters)

/* The loader insists on every table; tests.mk gives this the other names. */
ze_result_t empty_table(void);

ze_result_t empty_table(void)
{
	return ZE_RESULT_SUCCESS;
}
