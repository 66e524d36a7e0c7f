/* The GPU options that both commands take. */
#pragma once

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>

struct gpu_options {
	bool disabled;
	bool all_memory;
	uint64_t timeout;		   /* nanoseconds for each vendor; 0 for the default */
	const char *cuda_gdb, *gdb_oneapi; /* NULL: look on PATH */
};

enum { NO_GPU = 512, DEVICE_MEMORY, GPU_TIMEOUT, CUDA_GDB, GDB_ONEAPI };

/* clang-format off */
#define GPU_LONG_OPTIONS                                                                           \
	{ "no-gpu", no_argument, NULL, NO_GPU },                                                   \
	{ "device-memory", no_argument, NULL, DEVICE_MEMORY },                                     \
	{ "gpu-timeout", required_argument, NULL, GPU_TIMEOUT },                                   \
	{ "cuda-gdb", required_argument, NULL, CUDA_GDB },                                         \
	{ "gdb-oneapi", required_argument, NULL, GDB_ONEAPI }

#define GPU_HELP                                                                                   \
	"GPUs that a running process uses are captured too:\n"                                       \
	"      --no-gpu               leave them alone\n"                                          \
	"      --device-memory        take their global memory as well\n"                          \
	"      --gpu-timeout SECONDS  give up on them after this long (default 120;\n"             \
	"                             1200 with --device-memory)\n"                                \
	"      --cuda-gdb FILE        NVIDIA's debugger, if it is not on PATH\n"                   \
	"      --gdb-oneapi FILE      Intel's, likewise\n"
/* clang-format on */

/* False if the option is not one of these. Ends the program if the usage is wrong. */
bool gpu_option_apply(struct gpu_options *options, int option, const char *argument);
uint64_t gpu_timeout(const struct gpu_options *options);
bool gpu_options_given(const struct gpu_options *options);
