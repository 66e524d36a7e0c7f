/*
 * Loaded into pcap to bring about what is otherwise hard to:
 *   KILL_AT=N       SIGKILL before the Nth call that acts on the target or the output;
 *                   bulk writes after the second are dropped
 *   GENTLY=1        SIGINT instead
 *   WHOLLY=1        its tracing process gets the SIGKILL too
 *   BEFORE_STOP=CMD runs CMD before the first thread is seized
 *   BEFORE_READ=CMD runs CMD when the second thread has stopped, before its registers are read
 *   BEFORE_CALL=CMD runs CMD before the borrowed thread makes its first call
 *   DURING_WRITE=CMD runs CMD before the first bulk write
 *   DURING_COPY=CMD runs CMD before the first bulk write after the release
 *   AFTER_COPY=CMD  runs CMD before the first thread is seized after a bulk write
 *   DURING_SLEEP=CMD runs CMD in the first usleep
 *   DURING_STOP=CMD runs CMD before the first thread is released
 *   STALE=1         the tracing process finds no memory at its first look, as after an exec
 *   DISK_FULL=1     bulk writes fail
 *   OLD_KERNEL=1    no PAGEMAP_SCAN and no O_TMPFILE
 *   FAKE=SUFFIX     a path that ends so opens the file "fake" instead
 * A CMD finds the pid of pcap in $PCAP.
 */
#include "common.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>

#define BULK (512 * 1024UL)
#ifdef __aarch64__
#define PTRACE_GETREGS PTRACE_GETREGSET
#endif

static bool released;
static _Atomic bool written;
static pid_t pcap;

/* The hooks run in its tracing process. A worker that it forks is a pcap of its own. */
static void note_pid(void)
{
	pcap = getpid();
}

__attribute__((constructor)) static void begin(void)
{
	note_pid();
	pthread_atfork(NULL, NULL, note_pid);
}

static void step(void)
{
	static _Atomic long steps;
	const char *fatal = getenv("KILL_AT");

	if (!fatal || ++steps != strtol(fatal, NULL, 10))
		return;
	kill(pcap, getenv("GENTLY") ? SIGINT : SIGKILL);
	if (getenv("WHOLLY"))
		kill(getpid(), SIGKILL);
	while (!getenv("GENTLY") && getppid() == pcap)
		usleep(100);
}

static void run_once(const char *variable, _Atomic int *runs)
{
	const char *command = getenv(variable);
	char pid[16];
	int status = 0;

	if (!command || (*runs)++)
		return;
	unsetenv("LD_PRELOAD");
	snprintf(pid, sizeof(pid), "%d", pcap);
	setenv("PCAP", pid, true);

	pid_t child = fork();

	if (!child) {
		execl("/bin/sh", "sh", "-c", command, NULL);
		_exit(127);
	}
	while (waitpid(child, &status, 0) < 0)
		continue;
	CHECK(status == 0);
}

long ptrace(enum __ptrace_request request, ...)
{
	static _Atomic int stops, late_stops, reads, read_hooks, calls, releases;
	va_list list;

	va_start(list, request);

	pid_t pid = va_arg(list, pid_t);
	void *address = va_arg(list, void *), *data = va_arg(list, void *);

	va_end(list);
	if (request == PTRACE_SEIZE)
		run_once("BEFORE_STOP", &stops);
	if (request == PTRACE_SEIZE && written)
		run_once("AFTER_COPY", &late_stops);
	if (request == PTRACE_SYSCALL)
		run_once("BEFORE_CALL", &calls);
	if (request == PTRACE_DETACH)
		run_once("DURING_STOP", &releases);
	if (request == PTRACE_GETREGS && reads++)
		run_once("BEFORE_READ", &read_hooks);
	released |= request == PTRACE_DETACH;
	step();
	return syscall(SYS_ptrace, request, pid, address, data);
}

int waitid(idtype_t type, id_t id, siginfo_t *info, int options)
{
	step();
	return (int)syscall(SYS_waitid, type, id, info, options, NULL);
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
	static _Atomic int writes, copies, bulk_writes;

	if (size != BULK || bulk_writes++ < 2)
		step();
	else if (getenv("KILL_AT"))
		return (ssize_t)size; /* or each later step would wait for the disk */
	if (size == BULK) {
		written = true;
		run_once("DURING_WRITE", &writes);
	}
	if (size == BULK && released)
		run_once("DURING_COPY", &copies);
	if (size == BULK && getenv("DISK_FULL")) {
		errno = ENOSPC;
		return -1;
	}
	return pwritev(fd, &(struct iovec){ (void *)data, size }, 1, offset);
}

int usleep(useconds_t length)
{
	static _Atomic int sleeps;

	run_once("DURING_SLEEP", &sleeps);
	return nanosleep(
		&(struct timespec){ (time_t)(length / 1000000), (long)(length % 1000000) * 1000 },
		NULL);
}

int linkat(int from_directory, const char *from, int to_directory, const char *to, int flags)
{
	step();
	return (int)syscall(SYS_linkat, from_directory, from, to_directory, to, flags);
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list list;

	va_start(list, request);

	void *argument = va_arg(list, void *);

	va_end(list);
	if (_IOC_TYPE(request) == UFFDIO)
		step();
	errno = ENOTTY;
	return getenv("OLD_KERNEL") ? -1 : (int)syscall(SYS_ioctl, fd, request, argument);
}

static int open_or_fake(int directory, const char *path, int flags, va_list list)
{
	static _Atomic int looks;
	const char *suffix = getenv("FAKE");
	bool unnamed = (flags & O_TMPFILE) == O_TMPFILE;
	mode_t mode = flags & O_CREAT || unnamed ? va_arg(list, mode_t) : 0;

	if (getenv("STALE") && getpid() != pcap && !strcmp(path, "mem") && !looks++) {
		errno = ESRCH;
		return -1;
	}
	if (unnamed && getenv("OLD_KERNEL")) {
		errno = EOPNOTSUPP;
		return -1;
	}
	if (suffix && strlen(path) >= strlen(suffix) &&
	    !strcmp(path + strlen(path) - strlen(suffix), suffix))
		return (int)syscall(SYS_openat, AT_FDCWD, "fake", flags, mode);
	return (int)syscall(SYS_openat, directory, path, flags, mode);
}

int openat(int directory, const char *path, int flags, ...)
{
	va_list list;

	va_start(list, flags);

	int fd = open_or_fake(directory, path, flags, list);

	va_end(list);
	return fd;
}

int open(const char *path, int flags, ...)
{
	va_list list;

	va_start(list, flags);

	int fd = open_or_fake(AT_FDCWD, path, flags, list);

	va_end(list);
	return fd;
}
