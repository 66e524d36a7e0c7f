#include "capture/gpu/options.h"

#include "lib/base/clock.h"
#include "lib/base/usage.h"

#define LONGEST_SECONDS 1e6

static uint64_t parse_timeout(const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || !(seconds >= 0.001 && seconds <= LONGEST_SECONDS))
		usage_error("--gpu-timeout takes seconds, from 0.001 to %.0f, not '%s'",
			    LONGEST_SECONDS, text);
	return (uint64_t)(seconds * SECOND);
}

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
		options->timeout = parse_timeout(argument);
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
