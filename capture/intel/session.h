/* A Level Zero debug session: stops a tile's threads, and lets go of them. */
#pragma once

#include "capture/intel/loader.h"
#include "capture/intel/tile.h"

struct session {
	struct tile tile;
	const struct loader *loader;
	ze_device_handle_t device;
	ze_device_properties_t properties;
	zet_debug_session_handle_t handle;
	uint32_t number; /* the same in each worker */
	uint64_t attached_at, stopped_at;
	ARRAY(zet_debug_event_t) module_events; /* that are yet to be acted on */
	ARRAY(struct stray_fault) faults;
	struct map excepted; /* the threads that the driver has reported one by one */
	bool used;	     /* the program has a queue or code on this tile */
	bool unanswered;     /* our interrupt */
	bool stops;	     /* some have been reported since the last resumption */
	bool gone;	     /* the driver has ended the session */
};

ze_result_t session_read_properties(struct session *session);
/* Hardware threads are counted through, since nothing lists them. */
uint64_t session_thread_count(const struct session *session);
/* Takes ANY_THREAD too. */
ze_device_thread_t session_thread(const struct session *session, uint64_t number);

/* The newest devices have exceptions that cr0 does not show. */
bool session_saw_exception(const struct session *session, uint64_t number);
bool session_is_stopped(struct session *session, uint64_t number);

/* Hears what the driver has to say on attaching. False if the program does not use the tile. */
bool session_is_used(struct session *session);
struct error *session_stop(struct session *session);
/* Needed even if stopping failed. */
struct error *session_resume(struct session *session);
