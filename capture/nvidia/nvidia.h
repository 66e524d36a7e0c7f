/* Has NVIDIA's driver write a CUDA core dump of a running process, which then runs on. */
#pragma once

#include "capture/gpu/gpu.h"

struct error *nvidia_capture(struct gpu_request *request, struct snapshot *snapshot);
/* Adds the dump that the driver has written at a fault, and leaves its file in place. */
struct error *nvidia_embed_fault(struct gpu_request *request, const char *path,
				 struct snapshot *snapshot);
