/* A triggered dump ends in abort(), unless the process has asked the driver not to. */
#pragma once

#include "capture/gpu/gpu.h"

#define TRIGGER_VARIABLE "CUDA_ENABLE_USER_TRIGGERED_COREDUMP"
#define FLAGS_VARIABLE "CUDA_COREDUMP_GENERATION_FLAGS"
#define FILE_VARIABLE "CUDA_COREDUMP_FILE"
#define PIPE_VARIABLE "CUDA_COREDUMP_PIPE"

/* Fails unless the process will run on, and leave a file that is surely its own. */
struct error *trigger_rules_check(struct gpu_request *request, struct snapshot *snapshot);
bool trigger_has_flag(const struct snapshot *snapshot, const char *flag);
