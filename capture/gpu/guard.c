#include "capture/gpu/guard.h"

#include "capture/linux/identity.h"
#include "capture/linux/procfs.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define TICK_MILLISECONDS 5
#define SHORTEST_GRACE (500 * MILLISECOND)
#define LONGEST_GRACE (10 * SECOND)
#define LOOKS_PER_GRACE 25

struct guard {
	const struct tool_command *command;
	int process; /* the target's directory in /proc */
	pid_t tool;
	uint64_t grace;
	uint64_t next_look, next_signal;
	uint64_t work;
	enum guard_verdict verdict;
	bool alone; /* pcap reads no more */
};

struct census {
	size_t running, held, in_kernel; /* of the threads that the tool traces */
	size_t stopped;			 /* by job control */
};

uint64_t guard_grace(uint64_t deadline)
{
	uint64_t now = clock_now();

	return MAX(SHORTEST_GRACE, MIN((MAX(deadline, now) - now) / 12, LONGEST_GRACE));
}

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

/* cuda-gdb dies of SIGPIPE wherever it is, so its output is read to the end. */
static void listen_briefly(struct guard *guard)
{
	struct pollfd input = { guard->alone ? GUARD_OUTPUT : GUARD_REPORTS, POLLIN };
	char bytes[4 * KIB];

	if (poll(&input, 1, TICK_MILLISECONDS) <= 0)
		return;

	bool ended = read(input.fd, bytes, sizeof(bytes)) <= 0;

	if (guard->alone && ended) {
		poll(NULL, 0, 1);
	} else if (ended) {
		guard->alone = true;
	} else if (!guard->alone && guard->verdict == GUARD_LEFT) {
		guard->next_look = clock_now();
		guard->next_signal = guard->next_look + SHORTEST_GRACE;
	}
}

static void press(struct guard *guard)
{
	const struct tool_command *command = guard->command;
	uint64_t work = command->measure_work ? command->measure_work(command->context) : 0;
	bool spared = work != guard->work || may_be_in_call(guard->process, guard->tool);
	uint64_t now = clock_now();

	guard->work = work;
	guard->next_look = now + guard->grace / LOOKS_PER_GRACE;
	if (!spared && now < guard->next_signal)
		return;
	guard->next_signal = now + guard->grace;
	if (spared)
		return;
	guard->verdict = guard->verdict == GUARD_LEFT ? GUARD_TERMINATED : GUARD_KILLED;
	kill(-guard->tool, guard->verdict == GUARD_KILLED ? SIGKILL : SIGTERM);
}

/* Returns its wait status. */
static int see_out(struct guard *guard)
{
	int status = 0;

	while (!waitpid(guard->tool, &status, WNOHANG)) {
		listen_briefly(guard);
		if (clock_now() >= guard->next_look)
			press(guard);
	}
	if (guard->verdict == GUARD_LEFT && WIFSIGNALED(status))
		guard->verdict = GUARD_CRASHED;
	/* Its helpers, or the debugger behind a script, are now our children. */
	guard->next_look = clock_now();
	guard->next_signal = MIN(guard->next_signal, guard->next_look + guard->grace);
	while (waitpid(-guard->tool, NULL, WNOHANG) >= 0) {
		listen_briefly(guard);
		if (clock_now() >= guard->next_look)
			press(guard);
	}
	return status;
}

/* A debugger that dies as it attaches leaves its SIGSTOP behind. */
static void undo_stop(const struct guard *guard)
{
	poll(NULL, 0, 10 * TICK_MILLISECONDS);
	if (take_census(guard->process, 0).stopped)
		kill(guard->command->target, SIGCONT);
}

static int spawn(const struct tool_command *command, pid_t *ret)
{
	AUTO_ARRAY ARRAY(const char *) words = { 0 };
	posix_spawnattr_t attributes;
	sigset_t none;

	if (command->user_status && !identity_become(command->user_status))
		return errno;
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
		dup3(moved[i], i, i >= GUARD_REPORTS ? O_CLOEXEC : 0);
	closefrom(GUARD_DESCRIPTORS);
}

static void report(int value)
{
	if (write(GUARD_REPORTS, &value, sizeof(value)) < 0)
		close(GUARD_REPORTS); /* pcap is gone */
}

void guard_run(const struct tool_command *command, const int fds[GUARD_DESCRIPTORS])
{
	setsid();
	prctl(PR_SET_NAME, "tool-guard");
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	signal(SIGCHLD, SIG_DFL);
	keep_only(fds);

	uint64_t grace = guard_grace(command->deadline);
	struct guard guard = { command, proc_open(command->target), .grace = grace,
			       .next_look = command->deadline,
			       .next_signal = command->deadline + grace };
	bool was_stopped = take_census(guard.process, 0).stopped;
	int failure = spawn(command, &guard.tool);

	report(failure);
	close(STDIN_FILENO);
	close(STDOUT_FILENO);
	if (!failure && (see_out(&guard) || guard.verdict != GUARD_LEFT) && !was_stopped)
		undo_stop(&guard);
	if (command->clean_up)
		command->clean_up(command->context);
	report((int)guard.verdict);
	_exit(0);
}
