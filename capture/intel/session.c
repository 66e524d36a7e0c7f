#include "capture/intel/session.h"

#include "lib/base/clock.h"

/* Events come from a thread of the driver; this much silence ends a burst of them. */
#define QUIET_MILLISECONDS 20
#define FIRST_EVENT_PATIENCE (500 * MILLISECOND)
/* The driver itself gives up on an interrupt after two seconds, and says so. */
#define INTERRUPT_PATIENCE (4 * SECOND)
#define BURST_LIMIT SECOND
#define RESUME_ROUNDS 4
#define CONTROL_WORDS 64

/*
 * Where there is one slice, the driver numbers only the subslices that work, but may count those
 * that are fused off too. It does not check a number, and reads past its own table.
 */
ze_result_t session_read_properties(struct session *session)
{
	ze_eu_count_ext_t working = { ZE_STRUCTURE_TYPE_EU_COUNT_EXT };
	ze_device_properties_t *device = &session->properties;

	*device = (ze_device_properties_t){ ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, &working };

	ze_result_t result = session->loader->zeDeviceGetProperties(session->device, device);

	device->pNext = NULL;
	if (device->numSlices == 1 && device->numEUsPerSubslice && working.numTotalEUs)
		device->numSubslicesPerSlice =
			MIN(device->numSubslicesPerSlice,
			    howmany(working.numTotalEUs, device->numEUsPerSubslice));
	return result;
}

uint64_t session_thread_count(const struct session *session)
{
	const ze_device_properties_t *device = &session->properties;

	return (uint64_t)device->numSlices * device->numSubslicesPerSlice *
	       device->numEUsPerSubslice * device->numThreadsPerEU;
}

ze_device_thread_t session_thread(const struct session *session, uint64_t number)
{
	const ze_device_properties_t *device = &session->properties;

	if (number == ANY_THREAD)
		return (ze_device_thread_t){ UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX };

	uint64_t eu = number / device->numThreadsPerEU, subslice = eu / device->numEUsPerSubslice;

	return (ze_device_thread_t){ (uint32_t)(subslice / device->numSubslicesPerSlice),
				     (uint32_t)(subslice % device->numSubslicesPerSlice),
				     (uint32_t)(eu % device->numEUsPerSubslice),
				     (uint32_t)(number % device->numThreadsPerEU) };
}

static uint64_t key_of(ze_device_thread_t id)
{
	return hash_bytes(0, &id, sizeof(id));
}

bool session_saw_exception(const struct session *session, uint64_t number)
{
	return map_get(&session->excepted, key_of(session_thread(session, number)));
}

static const char *page_fault_name(zet_debug_page_fault_reason_t reason)
{
	return reason == ZET_DEBUG_PAGE_FAULT_REASON_MAPPING_ERROR	? "page fault (not mapped)"
	       : reason == ZET_DEBUG_PAGE_FAULT_REASON_PERMISSION_ERROR ? "page fault (no access)"
									: "page fault";
}

static void note_event(struct session *session, const zet_debug_event_t *event)
{
	switch (event->type) {
	case ZET_DEBUG_EVENT_TYPE_DETACHED:
		session->gone = true;
		break;
	case ZET_DEBUG_EVENT_TYPE_MODULE_LOAD:
	case ZET_DEBUG_EVENT_TYPE_MODULE_UNLOAD:
		array_push(&session->module_events, *event);
		break;
	case ZET_DEBUG_EVENT_TYPE_THREAD_STOPPED:
	case ZET_DEBUG_EVENT_TYPE_THREAD_UNAVAILABLE:
		session->stops |= event->type == ZET_DEBUG_EVENT_TYPE_THREAD_STOPPED;
		session->unanswered &= event->info.thread.thread.thread != UINT32_MAX;
		if (event->type == ZET_DEBUG_EVENT_TYPE_THREAD_STOPPED)
			map_put(&session->excepted, key_of(event->info.thread.thread), session);
		break;
	case ZET_DEBUG_EVENT_TYPE_PAGE_FAULT:
		array_add(&session->faults, page_fault_name(event->info.page_fault.reason),
			  .address = known(event->info.page_fault.address));
		break;
	default:
		break;
	}
	session->used = true;
}

/* False if there was none. */
static bool hear_event(struct session *session)
{
	zet_debug_event_t event = { 0 };

	work_show_life(session->tile.work);
	if (session->gone ||
	    session->loader->zetDebugReadEvent(session->handle, QUIET_MILLISECONDS, &event))
		return false;
	note_event(session, &event);
	/* A thread of the program waits for this. */
	if (event.flags & ZET_DEBUG_EVENT_FLAG_NEED_ACK)
		session->loader->zetDebugAcknowledgeEvent(session->handle, &event);
	return true;
}

static void hear_burst(struct session *session)
{
	for (uint64_t limit = clock_now() + BURST_LIMIT;
	     hear_event(session) && clock_now() < limit;)
		continue;
}

bool session_is_used(struct session *session)
{
	do
		hear_burst(session);
	while (!session->used && clock_now() < session->attached_at + FIRST_EVENT_PATIENCE);
	return session->used;
}

struct error *session_stop(struct session *session)
{
	session->stopped_at = clock_now();

	ze_result_t result = session->loader->zetDebugInterrupt(
		session->handle, session_thread(session, ANY_THREAD));

	/* They may all be stopped already. */
	if (result != ZE_RESULT_ERROR_NOT_AVAILABLE)
		TRY(loader_error("zetDebugInterrupt", result));
	/* Not even Ctrl-C ends this wait: threads that stop after we leave stay stopped. */
	session->unanswered = !result;
	for (uint64_t limit = clock_now() + INTERRUPT_PATIENCE;
	     session->unanswered && !session->gone && clock_now() < limit;)
		hear_event(session);
	/* A thread with an exception is reported after the answer, and unreadable until then. */
	hear_burst(session);
	if (session->gone)
		return error_new("the program has ended, or left the GPU");
	return session->unanswered ? error_new("its threads did not stop") : NULL;
}

static ze_result_t read_control(struct session *session, uint64_t number,
				uint32_t control[CONTROL_WORDS])
{
	work_show_life(session->tile.work);
	return session->loader->zetDebugReadRegisters(
		session->handle, session_thread(session, number), INTEL_CONTROL, 0, 1, control);
}

bool session_is_stopped(struct session *session, uint64_t number)
{
	uint32_t control[CONTROL_WORDS];

	return read_control(session, number, control) != ZE_RESULT_ERROR_NOT_AVAILABLE;
}

/* Takes our interruption off a stopped thread, and leaves any exception on it. */
static struct error *prepare(struct session *session, uint64_t number, struct maybe *status)
{
	uint32_t control[CONTROL_WORDS] = { 0 };
	ze_result_t result = read_control(session, number, control);

	*status = (struct maybe){ control[1], result != ZE_RESULT_ERROR_NOT_AVAILABLE };
	if (!status->known)
		return NULL;
	TRY(loader_error("zetDebugReadRegisters", result));
	if (!(control[1] & STATUS_INTERRUPTED))
		return NULL;
	control[1] &= ~STATUS_INTERRUPTED;
	result = session->loader->zetDebugWriteRegisters(
		session->handle, session_thread(session, number), INTEL_CONTROL, 0, 1, control);
	return loader_error("zetDebugWriteRegisters", result);
}

static struct error *resume(struct session *session, uint64_t number)
{
	ze_result_t result =
		session->loader->zetDebugResume(session->handle, session_thread(session, number));

	work_show_life(session->tile.work);
	return result == ZE_RESULT_ERROR_NOT_AVAILABLE ? NULL
						       : loader_error("zetDebugResume", result);
}

/*
 * A real exception stops its thread `again`, and it is then left so. A page fault would not, so
 * that thread is never resumed: it would go on with made-up data.
 */
static struct error *resume_stopped(struct session *session, bool again)
{
	AUTO_ARRAY address_list ready = { 0 };
	struct error *error = NULL;
	bool all = true;

	for (uint64_t number = 0; number < session_thread_count(session); number++) {
		struct maybe status;

		error_keep_first(&error, prepare(session, number, &status));
		if (!status.known)
			continue;
		if (status.value & STATUS_PAGE_FAULT || (again && exception_name(status.value)))
			all = false;
		else
			array_add(&ready, number);
	}
	if (all && ready.count)
		error_keep_first(&error, resume(session, ANY_THREAD));
	for (size_t i = 0; !all && i < ready.count; i++)
		error_keep_first(&error, resume(session, ready.items[i]));
	return error;
}

struct error *session_resume(struct session *session)
{
	struct error *error = NULL;

	hear_burst(session);
	for (int round = 0; !session->gone && round < RESUME_ROUNDS; round++) {
		error_free(error);
		session->stops = false;
		error = resume_stopped(session, round);
		if (!round)
			tile_note_pause(&session->tile, session->stopped_at);
		hear_burst(session);
		if (!error && !session->stops)
			break;
	}
	if (!session->gone)
		return error ?: session->unanswered ? error_new("its threads may yet stop") : NULL;
	error_free(error);
	return NULL;
}
