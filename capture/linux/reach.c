#include "capture/linux/reach.h"

#include "capture/linux/identity.h"
#include "capture/linux/procfs.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PIN (O_PATH | O_CLOEXEC)

struct standpoint {
	struct opener opener;
	char *status;
	int root;
	char *root_name; /* /proc puts it before the paths of a process in a chroot */
};

static int resolve(const char *status, int directory, const char *path, uint64_t rule)
{
	struct open_how how = { .flags = PIN, .resolve = rule | RESOLVE_NO_MAGICLINKS };
	AS_USER_OF(&(struct target){ .status = (char *)status });
	int pinned = (int)syscall(SYS_openat2, directory, path, &how, sizeof(how));

	/* Before Linux 5.6, only its rights hold a link back. */
	return pinned < 0 && (errno == ENOSYS || errno == EPERM)
		       ? openat(directory, path + strspn(path, "/"), PIN)
		       : pinned;
}

static int resolve_in_root(const struct standpoint *from, const char *path)
{
	size_t prefix =
		text_starts_with(path, from->root_name ?: "") ? strlen(from->root_name ?: "") : 0;

	return resolve(from->status, from->root, path + (path[prefix] == '/' ? prefix : 0),
		       RESOLVE_IN_ROOT);
}

int reach_link(const struct target *target, const char *name)
{
	return openat(target->directory, name, PIN);
}

int reach_path(const struct target *target, const char *path)
{
	AUTO_CLOSE root = reach_link(target, "root");
	AUTO_FREE char *root_name = proc_link(target->directory, "root");
	struct standpoint from = { .status = target->status, root, root_name };

	if (*path == '/')
		return resolve_in_root(&from, path);

	AUTO_CLOSE here = reach_link(target, "cwd");
	int pinned = resolve(target->status, here, path, RESOLVE_BENEATH);

	if (pinned >= 0 || errno != EXDEV)
		return pinned;

	AUTO_FREE char *here_name = proc_link(target->directory, "cwd");
	AUTO_FREE char *whole = must_format("%s/%s", here_name ?: "", path);

	return resolve_in_root(&from, whole);
}

char *reach_name(int pinned)
{
	return must_format("/proc/self/fd/%d", pinned);
}

int reach_open_regular(const struct target *target, int pinned, uint64_t *size)
{
	if (pinned < 0)
		return -1;

	AUTO_CLOSE taken = pinned;
	AUTO_FREE char *name = reach_name(taken);
	AS_USER_OF(target);

	return file_open_regular(name, size);
}

static int open_from(const struct opener *opener, const char *path, uint64_t *size)
{
	const struct standpoint *from = (const struct standpoint *)opener;

	return reach_open_regular(&(struct target){ .status = from->status },
				  resolve_in_root(from, path), size);
}

static void destroy(struct opener *opener)
{
	struct standpoint *from = (struct standpoint *)opener;

	close_pointee(&from->root);
	free(from->status);
	free(from->root_name);
	free(from);
}

struct opener *reach_opener(const struct target *target)
{
	if (!identity_is_lesser(target->status))
		return NULL;

	struct standpoint *from = NEW(struct standpoint);

	*from = (struct standpoint){ { open_from, destroy },
				     must_copy(target->status ?: ""),
				     reach_link(target, "root"),
				     proc_link(target->directory, "root") };
	return &from->opener;
}
