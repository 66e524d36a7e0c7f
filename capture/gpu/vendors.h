/* Tells from a process's open files and mappings whose GPUs it uses. Nothing is opened. */
#pragma once

#include "lib/snapshot/snapshot.h"

enum gpu_vendor { GPU_NVIDIA = 1 << 0, GPU_INTEL = 1 << 1, GPU_AMD = 1 << 2 };

/* A vendor counts if its compute driver is loaded and uses a device. */
unsigned gpu_vendors_in_use(const struct snapshot *snapshot);
/* Whether a file or mapping of this name belongs to a GPU's kernel driver. */
bool gpu_owns_path(const char *path);
