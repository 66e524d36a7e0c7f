#include "capture/linux/peers.h"

#include "capture/linux/procfs.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/map.h"
#include "lib/base/text.h"
#include "lib/snapshot/blocked_call.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* A large machine has millions of open files. */
#define SEARCH_TIME (50 * MILLISECOND)
#define LOCK_TIME (200 * MILLISECOND)

static void set_peer(struct snapshot *snapshot, struct thread *thread, pid_t pid)
{
	AUTO_CLOSE directory = proc_open(pid);
	AUTO_FREE char *name = file_read(directory, "comm", NULL);

	thread->peer_pid = known((uint64_t)pid);
	thread->peer_name = name ? arena_copy(&snapshot->arena, name, strcspn(name, "\n")) : NULL;
}

/* A waiter's line has an arrow, and follows that of the lock in its way. 0 if there is no such
 * line. */
static pid_t lock_holder(const struct target *target, const struct thread *thread)
{
	AUTO_FREE char *name = must_format("fd/%d", (int)thread->syscall_arguments[0].value);
	AUTO_FREE char *locks = file_read(AT_FDCWD, "/proc/locks", NULL);
	struct stat file;
	int holder = 0, found = 0;

	if (!locks || fstatat(target->directory, name, &file, 0))
		return -1;
	for (char *rest = locks, *line; (line = strsep(&rest, "\n"));) {
		const char *arrow = strstr(line, "->"),
			   *fields = arrow ? arrow + 2 : strchr(line, ' ');
		char pid[16], place[64];

		if (!fields || sscanf(fields, "%*s %*s %*s %15s %63s", pid, place) != 2)
			continue;

		int id = (int)strtol(pid, NULL, 10);
		const char *inode = strrchr(place, ':');

		if (!arrow)
			holder = id;
		else if (id == target->pid && inode && strtoull(inode + 1, NULL, 10) == file.st_ino)
			found = !found || found == holder ? holder : -1;
	}
	return found;
}

/* The stop has taken the thread out of the queue, and it needs a moment to join it again. */
static void find_lock_holder(const struct target *target, struct snapshot *snapshot,
			     struct thread *thread, uint64_t deadline)
{
	bool is_anonymous = (int)thread->syscall_arguments[1].value == F_OFD_SETLKW;
	pid_t holder = is_anonymous ? -1 : lock_holder(target, thread);

	for (; !holder && clock_now() < deadline; holder = lock_holder(target, thread))
		usleep(1000);
	if (holder > 0)
		set_peer(snapshot, thread, holder);
}

static void find_child(const struct target *target, struct snapshot *snapshot,
		       struct thread *thread)
{
	uint64_t wanted = blocked_call_child(thread).value, found = 0, matches = 0;

	array_each(parent, &snapshot_host(snapshot)->threads) {
		AUTO_FREE char *children =
			proc_task_file(target->process, (pid_t)parent->tid, "children");
		char *next = children;

		for (uint64_t child; next && (child = strtoull(next, &next, 10));) {
			AUTO_FREE char *path = must_format("/proc/%" PRIu64 "/status", child);
			AUTO_FREE char *status = wanted ? file_read(AT_FDCWD, path, NULL) : NULL;

			if (!wanted || (proc_inner_id(status, "NStgid") ?: child) == wanted) {
				found = child;
				matches++;
			}
		}
	}
	if (matches == 1)
		set_peer(snapshot, thread, (pid_t)found);
}

struct pipe_wait {
	struct thread *thread;
	mode_t other_end; /* the permission that its link in /proc has */
	struct pipe_wait *next;
};

/* Returns how many waits got their answer. */
static size_t search_process(struct snapshot *snapshot, pid_t pid, const struct map *pipes)
{
	AUTO_CLOSE directory = proc_open(pid);
	AUTO_ARRAY id_list fds = { 0 };
	size_t answered = 0;

	proc_list(directory, "fd", &fds);
	array_each(fd, &fds) {
		AUTO_FREE char *name = must_format("fd/%d", *fd);
		AUTO_FREE char *path = proc_link(directory, name);
		struct stat link;

		for (struct pipe_wait *wait = path ? map_get(pipes, hash_text(0, path)) : NULL;
		     wait; wait = wait->next) {
			if (!wait->thread->peer_pid.known &&
			    !fstatat(directory, name, &link, AT_SYMLINK_NOFOLLOW) &&
			    link.st_mode & wait->other_end) {
				set_peer(snapshot, wait->thread, pid);
				answered++;
			}
		}
	}
	return answered;
}

static int compare_by_distance(const void *a, const void *b, void *pid)
{
	return COMPARE(abs(*(const int *)a - *(const int *)pid),
		       abs(*(const int *)b - *(const int *)pid));
}

/* The other end is most often a relative's, and relatives have ids close by. */
static void find_other_ends(const struct target *target, struct snapshot *snapshot,
			    const struct map *pipes, size_t open)
{
	AUTO_ARRAY id_list pids = { 0 };
	uint64_t start = clock_now();
	int own = target->pid;

	if (!proc_list(AT_FDCWD, "/proc", &pids) || !pids.count)
		return;
	qsort_r(pids.items, pids.count, sizeof(*pids.items), compare_by_distance, &own);
	array_each(pid, &pids)
		if (open && *pid != own && clock_now() - start < SEARCH_TIME)
			open -= search_process(snapshot, *pid, pipes);
	/* Its own copy of the other end matters only if no one else has one. */
	if (open && clock_now() - start < SEARCH_TIME)
		search_process(snapshot, own, pipes);
}

void peers_find(const struct target *target, struct snapshot *snapshot)
{
	struct map pipes = { 0 };
	size_t count = 0;
	uint64_t deadline = clock_now() + LOCK_TIME;

	array_each(thread, &snapshot_host(snapshot)->threads) {
		enum blocked_call call = blocked_call_of(snapshot, thread);

		if (call == BLOCKED_ON_FILE_LOCK) {
			find_lock_holder(target, snapshot, thread, deadline);
		} else if (call == BLOCKED_ON_CHILD) {
			find_child(target, snapshot, thread);
		} else if (call == BLOCKED_READING_PIPE || call == BLOCKED_WRITING_PIPE) {
			uint64_t key = hash_text(0, blocked_call_file(snapshot, thread)->path);
			struct pipe_wait wait = { thread,
						  call == BLOCKED_READING_PIPE ? S_IWUSR : S_IRUSR,
						  map_get(&pipes, key) };

			map_put(&pipes, key, arena_copy(&snapshot->arena, &wait, sizeof(wait)));
			count++;
		}
	}
	if (count)
		find_other_ends(target, snapshot, &pipes, count);
	map_free(&pipes, NULL);
}
