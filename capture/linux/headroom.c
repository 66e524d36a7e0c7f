#include "capture/linux/headroom.h"

#include "capture/linux/procfs.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define CGROUP_ROOT "/sys/fs/cgroup"

static void apply_limit(int group, const char *limit_name, const char *usage_name,
			uint64_t reclaimable, uint64_t *room)
{
	struct maybe limit = proc_file_number(group, limit_name);
	uint64_t usage = proc_file_number(group, usage_name).value;

	usage -= MIN(usage, reclaimable);
	if (limit.known)
		*room = MIN(*room, limit.value - MIN(limit.value, usage));
}

/* The names are those of cgroups v2, then of v1; a group has only some of them. */
static void apply_group(int group, struct headroom *room)
{
	AUTO_FREE char *usage = file_read(group, "memory.stat", NULL);
	uint64_t cache =
		proc_number(usage, "total_inactive_file") ?: proc_number(usage, "inactive_file");

	apply_limit(group, "memory.max", "memory.current", cache, &room->memory);
	apply_limit(group, "memory.high", "memory.current", cache, &room->memory);
	apply_limit(group, "memory.limit_in_bytes", "memory.usage_in_bytes", cache, &room->memory);
	apply_limit(group, "pids.max", "pids.current", 0, &room->tasks);
}

/* Applies a group and its ancestors. Returns whether any of them could be seen. */
static bool apply_hierarchy(const char *controller, const char *group_path, struct headroom *room)
{
	AUTO_FREE char *path = must_format(CGROUP_ROOT "/%s%s", controller, group_path);
	size_t mount_length = strlen(CGROUP_ROOT) + strlen(controller);
	bool seen = false;

	if (text_starts_with(group_path, "/.."))
		return false; /* outside our cgroup namespace */
	while (strlen(path) > mount_length) {
		AUTO_CLOSE group = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		if (!faccessat(group, "cgroup.procs", F_OK, 0)) {
			apply_group(group, room);
			seen = true;
		}
		*strrchr(path, '/') = '\0';
	}
	return seen;
}

struct headroom headroom_of(int process_directory)
{
	AUTO_FREE char *machine = file_read(AT_FDCWD, "/proc/meminfo", NULL);
	AUTO_FREE char *groups = file_read(process_directory, "cgroup", NULL);
	struct headroom room = { proc_number(machine, "MemAvailable"), UINT64_MAX, !groups };

	/* Each line is "id:controller:path"; v2 names no controller. */
	for (char *rest = groups, *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");

		const char *controller = strsep(&line, ":");

		if (line && (!*controller || text_equal(controller, "memory")))
			room.complete |= apply_hierarchy(controller, line, &room);
		else if (line && text_equal(controller, "pids"))
			apply_hierarchy(controller, line, &room);
	}
	return room;
}

uint64_t headroom_for_output(void)
{
	AUTO_CLOSE self = proc_open(getpid());

	return headroom_of(self).memory / 2;
}
