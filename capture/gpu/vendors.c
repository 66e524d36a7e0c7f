#include "capture/gpu/vendors.h"

#include "lib/base/text.h"

#define NAMES(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* To list NVIDIA's GPUs, as MPI libraries do, opens its devices too; a context maps them. */
static const struct signs {
	enum gpu_vendor vendor;
	const char *const *libraries, *const *opened, *const *mapped;
} signs[] = {
	{ GPU_NVIDIA, NAMES("libcuda.so"), NAMES("/dev/dxg"),
	  NAMES("/dev/nvidiactl", "/dev/nvidia-uvm") },
	{ GPU_INTEL, NAMES("libze_intel_gpu.so", "libigdrcl.so"), NAMES("/dev/dri/", "/dev/dxg") },
	{ GPU_AMD, NAMES("libhsa-runtime64.so"), NAMES("/dev/kfd") },
};

bool gpu_owns_path(const char *path)
{
	return text_starts_with_any(path, NAMES("/dev/nvidia", "/dev/dri/", "/dev/kfd", "/dev/dxg",
						"/dev/gdrdrv", "/dmabuf:")) ||
	       text_is_among(path, NAMES("/i915", "/drm mm object", "anon_inode:i915.gem",
					 "anon_inode:dmabuf"));
}

static bool has_library(const struct snapshot *snapshot, const char *const *names)
{
	array_each(mapping, &snapshot_host_space(snapshot)->mappings)
		if (mapping_has_file(mapping) &&
		    text_starts_with_any(basename(mapping->path), names))
			return true;
	return false;
}

static bool has_device(const struct snapshot *snapshot, const struct signs *sought)
{
	array_each(file, &snapshot->open_files)
		if (text_starts_with_any(file->path, sought->opened))
			return true;
	array_each(mapping, &snapshot_host_space(snapshot)->mappings)
		if (sought->mapped && text_starts_with_any(mapping->path, sought->mapped))
			return true;
	return false;
}

unsigned gpu_vendors_in_use(const struct snapshot *snapshot)
{
	unsigned vendors = 0;

	for (size_t i = 0; i < COUNT_OF(signs); i++)
		if (has_device(snapshot, &signs[i]) && has_library(snapshot, signs[i].libraries))
			vendors |= signs[i].vendor;
	return vendors;
}
