/* Level Zero's loader, found at run time where the system keeps it. */
#pragma once

#include "lib/base/array.h"
#include "lib/base/error.h"

#include <level_zero/zet_api.h>

/* clang-format off */
#define LOADER_FUNCTIONS(each)                                                                     \
	each(zeInit) each(zeDriverGet) each(zeDeviceGet) each(zeDeviceGetSubDevices)               \
	each(zeDeviceGetProperties) each(zetDeviceGetDebugProperties) each(zetDebugAttach)         \
	each(zetDebugDetach) each(zetDebugReadEvent) each(zetDebugAcknowledgeEvent)                \
	each(zetDebugInterrupt) each(zetDebugResume) each(zetDebugReadMemory)                      \
	each(zetDebugGetRegisterSetProperties) each(zetDebugReadRegisters)                         \
	each(zetDebugWriteRegisters)
/* clang-format on */

#define LOADER_MEMBER(name) typeof(name) *name;

struct loader {
	LOADER_FUNCTIONS(LOADER_MEMBER)
	/* These two may be NULL. The second is newer than some systems' headers. */
	typeof(zeDevicePciGetPropertiesExt) *zeDevicePciGetPropertiesExt;
	ze_result_t (*zetDebugGetThreadRegisterSetProperties)(zet_debug_session_handle_t,
							      ze_device_thread_t, uint32_t *,
							      zet_debug_regset_properties_t *);
};

typedef ARRAY(ze_device_handle_t) device_list;

/* Loads it, starts the drivers and lists their devices. It changes the environment. */
struct error *loader_open(struct loader *loader, device_list *devices);
/* None if it has only one. */
void loader_list_tiles(const struct loader *loader, ze_device_handle_t device, device_list *tiles);

/* NULL for success. */
struct error *loader_error(const char *call, ze_result_t result);
/* Why zetDebugAttach failed, and what to do. */
const char *attach_failure(ze_result_t result, const char **advice);
