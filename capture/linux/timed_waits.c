#include "capture/linux/timed_waits.h"

#include "capture/linux/threads.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <linux/io_uring.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#define LONGEST_SECONDS UINT32_MAX

struct waiter {
	uint64_t call;	/* a hash of its number, arguments and place */
	uint64_t since; /* when it was first seen in that */
	uint64_t held_at, switches;
	unsigned excused_at; /* it has woken since this many snapshots were taken */
};

static const struct {
	const char *name;
	size_t argument;
	bool always_wide; /* in a 32-bit process too */
} timespec_waits[] = {
	{ "epoll_pwait2", 3, true }, { "io_getevents", 4 },
	{ "rt_sigtimedwait", 2 },    { "rt_sigtimedwait_time64", 2, true },
	{ "semtimedop", 3 },	     { "semtimedop_time64", 3, true },
};

/* 0 if there is none. */
static uint64_t timespec_at(const struct target *target, uint64_t address, size_t word)
{
	uint64_t parts[2] = { 0 };

	for (size_t i = 0; address && i < COUNT_OF(parts); i++)
		if (pread(target->memory, &parts[i], word, (off_t)(address + i * word)) < 0)
			return 0;
	return MIN(parts[0], LONGEST_SECONDS) * SECOND + parts[1] % SECOND;
}

static uint64_t ring_timeout(const struct target *target, const struct cpu_syscall *call)
{
	struct io_uring_getevents_arg options;

	if (!(call->arguments[3] & IORING_ENTER_EXT_ARG) ||
	    pread(target->memory, &options, sizeof(options), (off_t)call->arguments[4]) < 0)
		return 0;
	return timespec_at(target, options.ts, sizeof(uint64_t));
}

static uint64_t socket_timeout(const struct target *target, int fd)
{
	AUTO_FREE char *name = must_format("fd/%d", fd);
	struct timeval receiving = { 0 }, sending = { 0 };
	socklen_t size = sizeof(receiving);
	struct stat file;

	if (fstatat(target->directory, name, &file, 0) || !S_ISSOCK(file.st_mode))
		return 0;

	AUTO_CLOSE process = (int)syscall(SYS_pidfd_open, target->pid, 0);
	AUTO_CLOSE copy = (int)syscall(SYS_pidfd_getfd, process, fd, 0);

	getsockopt(copy, SOL_SOCKET, SO_RCVTIMEO, &receiving, &size);
	getsockopt(copy, SOL_SOCKET, SO_SNDTIMEO, &sending, &size);

	struct timeval longer = timercmp(&receiving, &sending, >) ? receiving : sending;

	return MIN((uint64_t)longer.tv_sec, LONGEST_SECONDS) * SECOND +
	       (uint64_t)longer.tv_usec * 1000;
}

/* 0 unless the call has a timeout that a stop starts again. */
static uint64_t timeout_of(const struct target *target, const struct cpu_syscall *call)
{
	bool compatible = target_is_compatible(target);
	const char *name = cpu_syscall_name(call->number, compatible);

	if (!syscall_is_restarted(name))
		return 0;
	for (size_t i = 0; i < COUNT_OF(timespec_waits); i++)
		if (text_equal(name, timespec_waits[i].name))
			return timespec_at(target, call->arguments[timespec_waits[i].argument],
					   compatible && !timespec_waits[i].always_wide ? 4 : 8);
	if (text_starts_with(name, "epoll_"))
		return (uint64_t)MAX((int)call->arguments[3], 0) * MILLISECOND;
	if (text_equal(name, "io_uring_enter"))
		return ring_timeout(target, call);
	return socket_timeout(target, (int)call->arguments[0]);
}

static uint64_t switches_of(const struct target *target, pid_t tid)
{
	AUTO_FREE char *status = proc_task_file(target->process, tid, "status");

	return proc_number(status, "voluntary_ctxt_switches");
}

static bool is_overdue(const struct target *target, pid_t tid, struct waiter *waiter,
		       unsigned snapshots)
{
	AUTO_FREE char *text = proc_task_file(target->process, tid, "syscall");
	uint64_t now = clock_now(), call = hash_text(0, text), sp, pc;
	struct cpu_syscall parsed;

	if (call != waiter->call)
		*waiter = (struct waiter){ call, now, .excused_at = snapshots };
	if (waiter->excused_at == snapshots || !syscall_parse(text, &parsed, &sp, &pc))
		return false;

	uint64_t timeout = timeout_of(target, &parsed);

	if (!timeout || now - waiter->since < timeout)
		return false;
	if (!waiter->held_at) {
		waiter->held_at = now;
		waiter->switches = switches_of(target, tid);
		if (timeout > SECOND)
			text_notice(
				"holding back for up to %.1f s, so that the timeout of thread %d "
				"can expire",
				(double)timeout / SECOND, tid);
	} else if (switches_of(target, tid) != waiter->switches ||
		   now - waiter->held_at > timeout) {
		*waiter = (struct waiter){ call, now, .excused_at = snapshots };
	}
	return waiter->held_at;
}

bool timed_waits_are_overdue(struct timed_waits *waits, pid_t pid)
{
	AUTO_ARRAY id_list tids = { 0 };
	struct target target;
	bool overdue = false;

	error_free(target_open(pid, &target));
	proc_list(target.process, "task", &tids);
	array_each(tid, &tids) {
		struct waiter *waiter = map_get(&waits->threads, (uint64_t)*tid);

		if (!waiter)
			map_put(&waits->threads, (uint64_t)*tid, waiter = NEW(struct waiter));
		overdue |= is_overdue(&target, *tid, waiter, waits->snapshots);
	}
	target_close(&target);
	return overdue;
}

static long result_of_expiry(const char *name)
{
	if (text_starts_with(name, "epoll_") || text_equal(name, "io_getevents"))
		return 0;
	return text_equal(name, "io_uring_enter") ? -ETIME
	       : text_equal(name, "connect")	  ? -EINPROGRESS
						  : -EAGAIN;
}

bool timed_wait_has_expired(struct restarted_wait *wait, pid_t tid, const struct cpu_syscall *call,
			    long *result)
{
	struct target target;

	error_free(target_open(tid, &target));

	uint64_t hash = hash_bytes(0, call, sizeof(*call)), switches = switches_of(&target, tid);
	uint64_t timeout = timeout_of(&target, call), now = clock_now();

	/* It is still the same call if the thread has only gone to sleep, and stopped for us. */
	if (hash != wait->call || switches > wait->switches + 2)
		*wait = (struct restarted_wait){ hash, now };
	wait->switches = switches;
	*result = result_of_expiry(cpu_syscall_name(call->number, target_is_compatible(&target)));
	target_close(&target);
	if (!timeout || now - wait->since < timeout)
		return false;
	wait->call = 0;
	return true;
}

void timed_waits_free(struct timed_waits *waits)
{
	map_free(&waits->threads, free);
}
