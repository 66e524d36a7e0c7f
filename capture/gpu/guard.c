#include "capture/gpu/guard.h"

#include "capture/linux/procfs.h"
#include "lib/base/file.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOK_INTERVAL (10 * MILLISECOND)
#define IDLE_INTERVAL (GUARD_GRACE / 4)

struct census {
	size_t running, held, in_kernel; /* of the threads that the tool traces */
	size_t stopped;			 /* by job control */
};

static struct census take_census(int process, pid_t tool)
{
	AUTO_ARRAY id_list tids = { 0 };
	struct census census = { 0 };

	proc_list(process, "task", &tids);
	array_each(tid, &tids) {
		AUTO_FREE char *status = proc_task_file(process, *tid, "status");
		pid_t tracer = (pid_t)proc_number(status, "TracerPid");
		char state = *(proc_field(status, "State") ?: "X");

		census.stopped += state == 'T';
		if (!tracer || getpgid(tracer) != tool)
			continue;
		census.running += state == 'R' || state == 'S';
		census.held += state == 't';
		census.in_kernel += state == 'D';
	}
	return census;
}

/* A debugger that lets threads run has breakpoints in them, and perhaps a call. */
static bool may_be_in_call(int process, pid_t tool)
{
	struct census census = take_census(process, tool);

	return census.running || (census.in_kernel && !census.held);
}

static void nap(uint64_t nanoseconds)
{
	poll(NULL, 0, (int)(nanoseconds / MILLISECOND));
}

/* It is not reaped, so that its group's id stays ours to signal. */
static bool ends_by(pid_t tool, uint64_t deadline, siginfo_t *end)
{
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	for (;;) {
		end->si_pid = 0;
		if (waitid(P_PID, (id_t)tool, end, WEXITED | WNOHANG | WNOWAIT) || end->si_pid)
			return true;
		if (clock_now() >= deadline)
			return false;
		sigtimedwait(&child, NULL, &(struct timespec){ .tv_nsec = LOOK_INTERVAL });
	}
}

static enum guard_verdict see_out(pid_t tool, int process, uint64_t deadline)
{
	enum guard_verdict verdict = GUARD_LEFT;
	uint64_t patience = deadline + GUARD_GRACE;
	siginfo_t end = { 0 };

	for (; !ends_by(tool, deadline, &end); deadline = clock_now() + IDLE_INTERVAL) {
		if (may_be_in_call(process, tool)) {
			patience = clock_now() + GUARD_GRACE;
		} else if (clock_now() >= patience) {
			verdict = verdict == GUARD_LEFT ? GUARD_TERMINATED : GUARD_KILLED;
			kill(-tool, verdict == GUARD_KILLED ? SIGKILL : SIGTERM);
			patience = clock_now() + GUARD_GRACE;
		}
	}
	return verdict == GUARD_LEFT && end.si_code != CLD_EXITED ? GUARD_CRASHED : verdict;
}

/* Its helpers get a moment to let go of a device, once their own input has ended. */
static void end_group(pid_t tool)
{
	uint64_t patience = clock_now() + GUARD_GRACE;

	waitpid(tool, NULL, 0);
	while (waitpid(-tool, NULL, WNOHANG) >= 0) {
		if (clock_now() >= patience)
			kill(-tool, SIGKILL);
		nap(LOOK_INTERVAL);
	}
}

static int spawn(const struct tool_command *command, pid_t *ret)
{
	AUTO_ARRAY ARRAY(const char *) words = { 0 };
	posix_spawnattr_t attributes;
	sigset_t none;

	array_add(&words, command->program);
	for (const char *const *word = command->arguments; word && *word; word++)
		array_add(&words, *word);
	array_add(&words, NULL);
	for (const char *const *setting = command->environment; setting && *setting; setting++)
		putenv((char *)*setting);
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
	return posix_spawnp(ret, command->program, NULL, &attributes, (char **)words.items,
			    environ);
}

/* Whoever reads pcap's output must not have to wait for the guard. */
static void keep_only(const int fds[GUARD_DESCRIPTORS])
{
	int moved[GUARD_DESCRIPTORS];

	for (int i = 0; i < GUARD_DESCRIPTORS; i++)
		moved[i] = fcntl(fds[i], F_DUPFD, GUARD_DESCRIPTORS);
	for (int i = 0; i < GUARD_DESCRIPTORS; i++)
		dup3(moved[i], i, i == GUARD_REPORTS ? O_CLOEXEC : 0);
	closefrom(GUARD_DESCRIPTORS);
}

static void report(int value)
{
	if (write(GUARD_REPORTS, &value, sizeof(value)) < 0)
		close(GUARD_REPORTS); /* pcap is gone */
}

void guard_run(const struct tool_command *command, const int fds[GUARD_DESCRIPTORS])
{
	enum guard_verdict verdict = GUARD_LEFT;
	pid_t tool = 0;

	setsid();
	prctl(PR_SET_NAME, "tool-guard");
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	signal(SIGPIPE, SIG_IGN); /* the tool inherits this, and so survives pcap */
	signal(SIGCHLD, SIG_DFL);
	keep_only(fds);

	int process = proc_open(command->target);
	bool was_stopped = take_census(process, 0).stopped;
	int failure = spawn(command, &tool);

	report(failure);
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	if (!failure) {
		verdict = see_out(tool, process, command->deadline);
		end_group(tool);
	}
	/* A debugger that dies as it attaches leaves its SIGSTOP behind. */
	if (verdict != GUARD_LEFT && !was_stopped) {
		nap(5 * LOOK_INTERVAL);
		if (take_census(process, 0).stopped)
			kill(command->target, SIGCONT);
	}
	if (command->clean_up)
		command->clean_up(command->context);
	report((int)verdict);
	_exit(0);
}
