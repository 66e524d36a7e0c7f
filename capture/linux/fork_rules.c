#include "capture/linux/fork_rules.h"

#include "capture/gpu/vendors.h"
#include "capture/linux/headroom.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>

/* About 100 ms of copying. */
#define LONG_STOP_SIZE (256 * MIB)
/* The fork takes two tasks; the program must still be able to start its own. */
#define SPARE_TASKS 64
#define STRICT_OVERCOMMIT 2
#define PINNED "it has locked or pinned memory"

/* From Linux 6.4, which older headers lack. */
#define GET_SYSCALL_DISPATCH ((enum __ptrace_request)0x4211)

struct syscall_dispatch {
	uint64_t mode, selector, offset, length;
};

uint64_t fork_shared_size(const struct target *target)
{
	return proc_number(target->status, "RssAnon") + proc_number(target->status, "VmSwap");
}

const char *fork_rules_for_pages(const struct target *target)
{
	if (proc_number(target->status, "HugetlbPages"))
		return "it uses hugetlb pages";
	return proc_number(target->status, "VmLck") || proc_number(target->status, "VmPin") ? PINNED
											    : NULL;
}

const char *fork_rules_for_process(const struct target *target, uint64_t size)
{
	const char *status = target->status, *objection = fork_rules_for_pages(target);

	if (size < LONG_STOP_SIZE && !proc_number(status, "HugetlbPages"))
		return "the stop is short";
	if (objection)
		return objection;
	if (proc_inner_id(status, "NStgid") == 1)
		return "it is pid 1, and would inherit the copy";
	return NULL;
}

static bool is_bound_to_some_nodes(const struct target *target)
{
	AUTO_FREE char *all = file_read(AT_FDCWD, "/sys/devices/system/node/has_memory", NULL);
	const char *allowed = proc_field(target->status, "Mems_allowed_list");

	return all && allowed && !text_starts_with(allowed, all);
}

static bool is_near_task_limit(const struct target *target)
{
	AUTO_FREE char *load = file_read(AT_FDCWD, "/proc/loadavg", NULL);
	const char *slash = load ? strchr(load, '/') : NULL;
	struct rlimit limit;

	/* The limit counts the user's tasks, which are at most the machine's. */
	return slash && !prlimit(target->pid, RLIMIT_NPROC, NULL, &limit) &&
	       limit.rlim_cur < strtoull(slash + 1, NULL, 10) + SPARE_TASKS;
}

/* The kernel does not count these as pinned for a privileged process. */
static bool has_registered_buffers(const struct target *target)
{
	AUTO_ARRAY id_list fds = { 0 };

	proc_list(target->directory, "fd", &fds);
	array_each(fd, &fds) {
		AUTO_FREE char *link_name = must_format("fd/%d", *fd),
			       *details_name = must_format("fdinfo/%d", *fd);
		AUTO_FREE char *link = proc_link(target->directory, link_name);
		AUTO_FREE char *details = text_equal(link, "anon_inode:[io_uring]")
						  ? file_read(target->directory, details_name, NULL)
						  : NULL;

		if (proc_number(details, "UserBufs"))
			return true;
	}
	return false;
}

const char *fork_rules_for_machine(const struct target *target, uint64_t shared,
				   bool output_in_memory)
{
	struct headroom room = headroom_of(target->directory);

	uint64_t needed = shared + shared / 8 + (output_in_memory ? shared : 0) +
			  proc_number(target->status, "VmPTE");

	if (proc_file_number(AT_FDCWD, "/proc/sys/vm/overcommit_memory").value == STRICT_OVERCOMMIT)
		return "the machine does not overcommit memory";
	if (!room.complete)
		return "its cgroup's limits are out of sight";
	if (room.memory < needed)
		return "there is no room for a second copy of its memory";
	if (is_bound_to_some_nodes(target))
		return "it may use only some memory nodes";
	if (room.tasks < SPARE_TASKS || is_near_task_limit(target))
		return "it is near its limit of processes";
	return has_registered_buffers(target) ? PINNED : NULL;
}

const char *fork_rules_for_regions(const struct regions *regions)
{
	array_each(region, &regions->list) {
		if (region->huge)
			return "it uses transparent huge pages";
		if (region->traits & REGION_HUGETLB)
			return "it uses hugetlb pages";
		if (region->traits & REGION_USERFAULT)
			return "it uses userfaultfd";
		/* A driver may pin pages without the kernel counting them. */
		if (region->traits & REGION_DEVICE && !region_is_special(region))
			return "it maps a device";
	}
	return NULL;
}

/* After a fork, a GPU could go on writing to a page that the program no longer sees. */
const char *fork_rules_for_files(const struct snapshot *snapshot)
{
	array_each(file, &snapshot->open_files)
		if (gpu_owns_path(file->path))
			return "it has a GPU open";
	return NULL;
}

const char *fork_rules_for_threads(const struct tracer *tracer)
{
	array_each(tracee, &tracer->tracees) {
		if (tracee->stage == TRACEE_STUCK)
			return "a thread is stuck in the kernel";
		if (tracee->stage == TRACEE_STOPPED && tracee->group_stopped)
			return "it was already stopped";
		/* Nothing else sleeps there. The thread would not run until it is thawed. */
		if (text_is_among(tracee->wchan,
				  (const char *const[]){ "do_freezer_trap", "get_signal", NULL }))
			return "its cgroup is frozen";
	}
	return NULL;
}

static bool forks_into_own_namespace(const struct target *target, pid_t tid)
{
	AUTO_FREE char *own_name = must_format("task/%d/ns/pid", tid);
	AUTO_FREE char *next_name = must_format("%s_for_children", own_name);
	AUTO_FREE char *own = proc_link(target->process, own_name);
	AUTO_FREE char *next = proc_link(target->process, next_name);

	return text_equal(own, next);
}

const char *fork_rules_for_borrowing(const struct target *target, pid_t tid)
{
	AUTO_FREE char *status = proc_task_file(target->process, tid, "status");
	struct syscall_dispatch dispatch = { 0 };

	if (!status)
		return "it is ending";
	if (proc_number(status, "Seccomp"))
		return "it runs under seccomp";
	if (text_starts_with(proc_field(status, "x86_Thread_features"), "shstk"))
		return "it uses shadow stacks";
	if (!ptrace(GET_SYSCALL_DISPATCH, tid, sizeof(dispatch), &dispatch) && dispatch.mode)
		return "it intercepts its own system calls";
	if (!forks_into_own_namespace(target, tid))
		return "its next child would be pid 1 of a new namespace";
	return NULL;
}
