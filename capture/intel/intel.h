/* Intel's GPUs: through Level Zero's debug API, or else gdb-oneapi. See docs/gpu-intel.md. */
#pragma once

#include "capture/gpu/gpu.h"

struct error *intel_capture(struct gpu_request *request, struct snapshot *snapshot);
/* Sets what a program that we are about to run needs for that. */
void intel_prepare_environment(void);
