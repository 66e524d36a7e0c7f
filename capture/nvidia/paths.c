#include "capture/nvidia/paths.h"

#include "capture/linux/headroom.h"
#include "capture/linux/identity.h"
#include "capture/linux/reach.h"
#include "lib/base/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* A full H100's lanes take 184 MB; their stacks and the program's code come on top. */
#define ROOM_FOR_LIGHT_DUMP (2048 * MIB)

char *mps_control_path(const char *directory)
{
	return must_format("%s/control", directory ?: "/tmp/nvidia-mps");
}

bool path_is_shared(const struct target *target, const char *path)
{
	AUTO_CLOSE inside = reach_path(target, path);
	struct stat ours, theirs;

	return *path == '/' && !fstat(inside, &theirs) && !stat(path, &ours) &&
	       ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

bool directory_suits_dump(const struct gpu_request *request, const char *path)
{
	struct statfs system;

	if (statfs(path, &system))
		return false;
	return (system.f_type != TMPFS_MAGIC && (uint32_t)system.f_type != RAMFS_MAGIC) ||
	       (!request->options->all_memory &&
		headroom_of(request->target->directory).memory >= ROOM_FOR_LIGHT_DUMP);
}

int dump_file_take(const struct target *target, const char *path)
{
	AS_USER_OF(target);
	struct stat status;

	if (lstat(path, &status) || !S_ISREG(status.st_mode))
		return -1;

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);

	if (fd >= 0)
		unlink(path);
	return fd;
}
