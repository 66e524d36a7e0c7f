#include "capture/intel/loader.h"

#include "capture/intel/routes.h"

#include <dlfcn.h>

#define LOADER_NAME "libze_loader.so.1"
#define MOST_HANDLES 64

struct error *loader_error(const char *call, ze_result_t result)
{
	if (result == ZE_RESULT_ERROR_DEVICE_LOST)
		return error_new("%s found the device lost or reset", call);
	return result ? error_new("%s failed with %#x", call, (unsigned)result) : NULL;
}

const char *attach_failure(ze_result_t result, const char **advice)
{
	*advice = NULL;
	switch (result) {
	case ZE_RESULT_NOT_READY:
		*advice = "try again once it has launched a kernel";
		return "the program has not started to use it";
	case ZE_RESULT_ERROR_NOT_AVAILABLE:
		*advice = "detach the other debugger, or let another pcap finish";
		return "another debugger is attached to it";
	case ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS:
		*advice = "run pcap as the program's user, with access to /dev/dri";
		return "the driver does not permit attaching to it";
	case ZE_RESULT_ERROR_UNSUPPORTED_FEATURE:
	case ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE:
		*advice = KERNEL_ADVICE;
		return "its driver has debugging turned off, or does not support it";
	default:
		return NULL;
	}
}

static struct error *find_functions(struct loader *loader)
{
	void *library = dlopen(LOADER_NAME, RTLD_NOW);

	if (!library)
		return error_new("%s", dlerror());
#define FIND(name) (loader->name = dlsym(library, #name))
#define NEED(name)                                                                                 \
	if (!FIND(name))                                                                           \
		return error_new(LOADER_NAME " lacks " #name);
	LOADER_FUNCTIONS(NEED)
	FIND(zeDevicePciGetPropertiesExt);
	FIND(zetDebugGetThreadRegisterSetProperties);
	return NULL;
}

struct error *loader_open(struct loader *loader, device_list *devices)
{
	ze_driver_handle_t drivers[MOST_HANDLES];
	uint32_t count = MOST_HANDLES;

	/* The program may use any tile, whichever our own settings would hide. */
	unsetenv("ZE_AFFINITY_MASK");
	setenv("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE", 1);
	setenv(DEBUGGING_VARIABLE, "1", 1);
	TRY(find_functions(loader));

	ze_result_t result = loader->zeInit(ZE_INIT_FLAG_GPU_ONLY);

	/* The driver hides each GPU that cannot be debugged. */
	if (result == ZE_RESULT_ERROR_UNINITIALIZED ||
	    result == ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE)
		return error_new("Level Zero finds no GPU that it can debug");
	TRY(loader_error("zeInit", result));
	TRY(loader_error("zeDriverGet", loader->zeDriverGet(&count, drivers)));
	for (uint32_t i = 0; i < MIN(count, MOST_HANDLES); i++) {
		ze_device_handle_t handles[MOST_HANDLES];
		uint32_t found = MOST_HANDLES;

		TRY(loader_error("zeDeviceGet", loader->zeDeviceGet(drivers[i], &found, handles)));
		for (uint32_t k = 0; k < MIN(found, MOST_HANDLES); k++)
			array_add(devices, handles[k]);
	}
	return devices->count ? NULL : error_new("Level Zero finds no GPU that it can debug");
}

void loader_list_tiles(const struct loader *loader, ze_device_handle_t device, device_list *tiles)
{
	ze_device_handle_t handles[MOST_HANDLES];
	uint32_t count = 0;

	if (loader->zeDeviceGetSubDevices(device, &count, NULL) || !count)
		return;
	count = MIN(count, MOST_HANDLES);
	if (!loader->zeDeviceGetSubDevices(device, &count, handles))
		for (uint32_t i = 0; i < count; i++)
			array_add(tiles, handles[i]);
}
