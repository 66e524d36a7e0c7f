/* For tests of tests/targets/gpu_user.c. */
#pragma once

#include "tests/support/harness.h"

#define CUDA_USER "gpu_user $TARGETS/drivers/libcuda.so.580.1 /dev/nvidia-uvm "
/* Its driver takes the request to attach through a pipe. */
#define NEW_CUDA_USER "gpu_user $TARGETS/drivers/libcuda.so.590.1 /dev/nvidia-uvm "

/* `settings` are for env. Also leaves a CUDA dump in "dump". */
struct target start_gpu_user(const char *settings, const char *command);
/* Waits until no thread is traced or stopped, and no folder for a dump is left. */
void await_freedom(const struct target *target);
/* Has pcap write snap.core, and returns what it said. The host must be there, and no GPU. */
const char *capture_without_gpu(const struct target *target, const char *settings,
				const char *options);
