#include "capture/gpu/options.h"

#include "lib/base/clock.h"
#include "lib/base/usage.h"

bool gpu_option_apply(struct gpu_options *options, int option, const char *argument)
{
	switch (option) {
	case NO_GPU:
		options->disabled = true;
		break;
	case DEVICE_MEMORY:
		options->all_memory = true;
		break;
	case GPU_TIMEOUT:
		options->timeout = usage_seconds("--gpu-timeout", argument);
		break;
	case CUDA_GDB:
		options->cuda_gdb = argument;
		break;
	case GDB_ONEAPI:
		options->gdb_oneapi = argument;
		break;
	default:
		return false;
	}
	if (options->disabled && options->all_memory)
		usage_error("give only one of --no-gpu and --device-memory");
	return true;
}

uint64_t gpu_timeout(const struct gpu_options *options)
{
	return options->timeout ?: (options->all_memory ? 1200 : 120) * SECOND;
}

bool gpu_options_given(const struct gpu_options *options)
{
	return options->disabled || options->all_memory || options->timeout || options->cuda_gdb ||
	       options->gdb_oneapi;
}
