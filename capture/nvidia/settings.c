#include "capture/nvidia/settings.h"

#include "capture/nvidia/paths.h"
#include "capture/nvidia/trigger_rules.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"

#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static bool dumps_are_safe(const struct gpu_options *options)
{
	AUTO_FREE char *control = mps_control_path(getenv(MPS_VARIABLE));
	struct rlimit limit;

	return access(control, F_OK) && !getrlimit(RLIMIT_FSIZE, &limit) &&
	       limit.rlim_cur >= (options->all_memory ? RLIM_INFINITY : LIMIT_FOR_LIGHT_DUMP);
}

/* In full, since the program may change its directory; and apart from those of other nodes. */
static char *set_name(const char *variable, const char *directory, const char *kind)
{
	AUTO_FREE char *place = getenv(variable) ? NULL : realpath(directory, NULL);

	if (!place || strpbrk(place, "%|") || access(place, W_OK))
		return NULL;

	char *name = must_format("%s/pcap-cuda-%s-%" PRIx64 ".", place, kind,
				 clock_nanoseconds(CLOCK_REALTIME));
	AUTO_FREE char *pattern = must_format("%s%%p", name);

	setenv(variable, pattern, true);
	return name;
}

struct cuda_names cuda_prepare_environment(const struct gpu_options *options, const char *directory)
{
	struct cuda_names names = { 0 };

	if (!dumps_are_safe(options))
		return names;
	/* With skip_abort the program gets its error, as it would without a dump. */
	setenv(FLAGS_VARIABLE, options->all_memory ? "skip_abort" : "skip_abort,skip_global_memory",
	       false);
	names.dump = set_name(FILE_VARIABLE, directory, "dump");
	if (names.dump && !getenv("CUDA_DEVICE_WAITS_ON_EXCEPTION"))
		setenv("CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "1", false);
	if (!getenv(TRIGGER_VARIABLE))
		names.pipe = set_name(PIPE_VARIABLE, scratch_directory(), "pipe");
	if (names.pipe)
		setenv(TRIGGER_VARIABLE, "1", true);
	return names;
}

char *cuda_find_dump(const struct cuda_names *names, pid_t pid)
{
	AUTO_FREE char *path = names->dump ? must_format("%s%d", names->dump, pid) : NULL;

	return path && !access(path, F_OK) ? must_copy(path) : NULL;
}

void cuda_remove_pipe(const struct cuda_names *names, pid_t pid)
{
	AUTO_FREE char *path = names->pipe ? must_format("%s%d", names->pipe, pid) : NULL;

	if (path)
		unlink(path);
}
