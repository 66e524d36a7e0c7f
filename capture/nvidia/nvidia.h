/* Has NVIDIA's driver write a CUDA core dump of a running process, which then runs on. */
#pragma once

#include "capture/gpu/gpu.h"

struct error *nvidia_capture(struct gpu_request *request, struct snapshot *snapshot);
