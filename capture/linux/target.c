#include "capture/linux/target.h"

#include "capture/linux/procfs.h"
#include "lib/base/file.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <pwd.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define KERNEL_THREAD_FLAG 0x00200000
/* While an exec replaces the main thread, /proc can show the process as ended. */
#define MOST_TRIES 4
#define YAMA_SCOPE "/proc/sys/kernel/yama/ptrace_scope"

static struct error *no_such_process(pid_t pid)
{
	return error_new("no such process: %d; find its id with ps or pgrep", pid);
}

static struct error *already_traced(pid_t pid, pid_t tracer)
{
	AUTO_CLOSE directory = proc_open(tracer);
	AUTO_FREE char *status = file_read(directory, "status", NULL);
	const char *name = proc_field(status, "Name") ?: "unknown";

	return error_new(
		"process %d is already traced by %.*s (pid %" PRIu64 "); detach that first", pid,
		(int)strcspn(name, "\n"), name, proc_number(status, "Tgid") ?: (uint64_t)tracer);
}

static bool may_trace_anything(void)
{
	AUTO_FREE char *status = file_read(AT_FDCWD, "/proc/self/status", NULL);

	return strtoull(proc_field(status, "CapEff") ?: "", NULL, 16) >> CAP_SYS_PTRACE & 1;
}

static struct error *not_permitted(const struct target *target, const char *status)
{
	uint64_t owner = proc_number(status, "Uid");
	uint64_t scope = proc_file_number(AT_FDCWD, YAMA_SCOPE).value;
	bool privileged = may_trace_anything();
	struct stat memory;

	if (scope >= 3)
		return error_new(
			"Yama forbids all tracing until the next boot "
			"(kernel.yama.ptrace_scope is 3); ask the administrator to lower it");
	if (!privileged && owner != geteuid()) {
		const struct passwd *user = getpwuid((uid_t)owner);

		return error_new("process %d belongs to another user (%s, uid %" PRIu64
				 "); run as that user, or with sudo",
				 target->pid, user ? user->pw_name : "unnamed", owner);
	}
	if (!privileged && scope)
		return error_new("Yama restricts tracing (kernel.yama.ptrace_scope is %" PRIu64
				 "); use sudo, or run: sudo sysctl kernel.yama.ptrace_scope=0",
				 scope);
	if (!privileged && !fstatat(target->process, "mem", &memory, 0) && memory.st_uid != owner)
		return error_new(
			"process %d is not dumpable (it changed user, or asked not to be); "
			"use sudo",
			target->pid);
	return error_new("tracing process %d is not permitted; use sudo, give a container "
			 "CAP_SYS_PTRACE, or check the seccomp, SELinux or AppArmor policy",
			 target->pid);
}

struct error *target_refusal(const struct target *target, pid_t tid, int cause)
{
	AUTO_FREE char *status = proc_task_file(target->process, tid, "status");
	pid_t tracer = (pid_t)proc_number(status, "TracerPid");

	if (cause == ESRCH || cause == ENOENT || !status)
		return error_new("process %d ended before it could be captured", target->pid);
	if (tracer && tracer != gettid())
		return already_traced(target->pid, tracer);
	if (cause == EPERM || cause == EACCES)
		return not_permitted(target, status);
	return error_new("cannot trace process %d: %s", target->pid, strerror(cause));
}

static void close_thread_view(struct target *target)
{
	close_pointee(&target->directory);
	close_pointee(&target->memory);
	close_pointee(&target->pagemap);
	free(target->status);
}

static int program_class(const struct target *target)
{
	AUTO_CLOSE program = openat(target->directory, "exe", O_RDONLY | O_CLOEXEC);
	uint8_t identity[EI_NIDENT] = { 0 };

	return read(program, identity, sizeof(identity)) > 0 ? identity[EI_CLASS] : ELFCLASSNONE;
}

struct error *target_refresh(struct target *target, pid_t tid)
{
	close_thread_view(target);
	target->directory = proc_open(tid);
	target->status = file_read(target->directory, "status", NULL);
	target->pagemap = openat(target->directory, "pagemap", O_RDONLY | O_CLOEXEC);
	target->memory = openat(target->directory, "mem", O_RDONLY | O_CLOEXEC);
	if (target->memory < 0 || !target->status)
		return target_refusal(target, tid, errno);
	return sizeof(void *) == 4 && program_class(target) == ELFCLASS64
		       ? error_new(
				 "process %d is a 64-bit program; use a 64-bit build to capture it",
				 target->pid)
		       : NULL;
}

/* If not, an id would name one process in /proc, and another to ptrace. */
static bool proc_is_ours(void)
{
	AUTO_FREE char *self = proc_link(AT_FDCWD, "/proc/self");

	return self && strtol(self, NULL, 10) == getpid();
}

static struct error *open_once(pid_t id, struct target *target)
{
	AUTO_CLOSE named = proc_open(id);
	AUTO_FREE char *status = file_read(named, "status", NULL);
	AUTO_ARRAY id_list tids = { 0 };
	struct task_stat stat;

	if (!status)
		return no_such_process(id);
	target->pid = (pid_t)proc_number(status, "Tgid");
	if (target->pid == getpid())
		return error_new("process %d is this program itself", id);
	target->process = proc_open(target->pid);
	if (!proc_list(target->process, "task", &tids))
		return no_such_process(id);
	array_each(tid, &tids) {
		if (!proc_task_stat(target->process, *tid, &stat) || task_has_ended(&stat))
			continue;
		if (stat.flags & KERNEL_THREAD_FLAG)
			return error_new(
				"process %d is a kernel thread, with no program to capture", id);

		struct error *error = target_refresh(target, *tid);

		if (!error || proc_task_stat(target->process, *tid, &stat))
			return error;
		error_free(error);
	}
	return error_new("process %d has already ended; only its exit status is left", id);
}

struct error *target_open(pid_t id, struct target *target)
{
	*target = TARGET_CLOSED;
	if (!proc_is_ours())
		return error_new("/proc is missing, or is that of another pid namespace; use "
				 "unshare --mount-proc, or nsenter with both --mount and --pid");
	for (int tries = 1; tries < MOST_TRIES; tries++) {
		struct target tried = TARGET_CLOSED;
		struct error *error = open_once(id, &tried);

		if (!error) {
			*target = tried;
			return NULL;
		}
		error_free(error);
		target_close(&tried);
	}
	return open_once(id, target);
}

void target_close(struct target *target)
{
	close_thread_view(target);
	close_pointee(&target->process);
	*target = TARGET_CLOSED;
}

bool target_is_compatible(const struct target *target)
{
	return program_class(target) == ELFCLASS32;
}
