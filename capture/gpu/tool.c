#include "capture/gpu/tool.h"

#include "capture/gpu/guard.h"
#include "capture/waiting.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* gdb-oneapi lists every thread of a device on one line. */
#define LONGEST_LINE (256 * MIB)
#define PIECE (64 * KIB)
#define LAST_WAIT_MILLISECONDS 300

/* After Ctrl-C, the guard is left to it sooner. */
static bool read_report(const struct tool *tool, int *ret)
{
	uint64_t deadline = MAX(tool->deadline, clock_now()) + 2 * tool->grace + SECOND;

	return (wait_until_ready(tool->reports, POLLIN, deadline) ||
		poll(&(struct pollfd){ tool->reports, POLLIN }, 1, LAST_WAIT_MILLISECONDS) > 0) &&
	       read(tool->reports, ret, sizeof(*ret)) == sizeof(*ret);
}

/* The guard takes no signal but SIGKILL, from its first instruction on. */
static pid_t start_guard(const struct tool_command *command, const int fds[GUARD_DESCRIPTORS])
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);

	pid_t guard = fork();

	if (!guard)
		guard_run(command, fds);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return guard;
}

struct error *tool_start(struct tool *tool, const struct tool_command *command)
{
	int input[2] = { -1, -1 }, output[2] = { -1, -1 }, reports[2] = { -1, -1 };
	int complaints = memfd_create("complaints", MFD_CLOEXEC);
	/* A socket can be written to without the risk of SIGPIPE. */
	bool connected = complaints >= 0 &&
			 !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, input) &&
			 !pipe2(output, O_CLOEXEC) &&
			 !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, reports);
	int theirs[GUARD_DESCRIPTORS] = { input[1], output[1], complaints, reports[1], output[0] };

	*tool = (struct tool){ command->program,
			       .deadline = command->deadline,
			       .grace = guard_grace(command->deadline),
			       .guard = connected ? start_guard(command, theirs) : -1,
			       .input = input[0],
			       .output = output[0],
			       .complaints = complaints,
			       .reports = reports[0] };

	int cause = errno;

	close_pointee(&input[1]);
	close_pointee(&output[1]);
	close_pointee(&reports[1]);
	if (tool->guard > 0 && !read_report(tool, &cause))
		cause = ETIMEDOUT;
	tool->missing = cause == ENOENT;
	errno = cause;
	if (tool->missing)
		return error_new("%s was not found", tool->program);
	return cause ? error_system("cannot run %s", tool->program) : NULL;
}

static struct error *too_late(struct tool *tool)
{
	if (was_interrupted())
		return error_new("the wait for %s was interrupted", tool->program);
	tool->late = !tool->given_up;
	return error_new("%s did not finish in time", tool->program);
}

/* With the last line of its standard error, which tends to say why. */
static struct error *ended_early(const struct tool *tool)
{
	char tail[512] = "";
	off_t size = lseek(tool->complaints, 0, SEEK_END), room = sizeof(tail) - 1;
	ssize_t got = pread(tool->complaints, tail, (size_t)room, MAX(size - room, 0));

	while (got > 0 && tail[got - 1] == '\n')
		tail[--got] = '\0';

	const char *line = strrchr(tail, '\n');

	return error_new("%s ended early%s%s", tool->program, *tail ? ": " : "",
			 line ? line + 1 : tail);
}

struct error *tool_send(struct tool *tool, const char *text)
{
	for (size_t left = strlen(text); left;) {
		if (!wait_until_ready(tool->input, POLLOUT, tool->deadline))
			return too_late(tool);

		ssize_t sent = send(tool->input, text, left, MSG_NOSIGNAL | MSG_DONTWAIT);

		if (sent < 0 && errno != EAGAIN && errno != EINTR)
			return ended_early(tool);
		text += MAX(sent, 0);
		left -= (size_t)MAX(sent, 0);
	}
	return NULL;
}

static struct error *receive(struct tool *tool)
{
	struct buffer *received = &tool->received;

	if (tool->consumed) {
		received->size -= tool->consumed;
		memmove(received->data, received->data + tool->consumed, received->size);
		tool->consumed = 0;
	}
	tool->searched = received->size;
	if (received->size > LONGEST_LINE)
		return error_new("%s wrote a line of over %d MiB", tool->program,
				 (int)(LONGEST_LINE / MIB));
	if (!wait_until_ready(tool->output, POLLIN, tool->deadline))
		return too_late(tool);

	ssize_t got = TEMP_FAILURE_RETRY(read(tool->output, buffer_room(received, PIECE), PIECE));

	if (got <= 0)
		return ended_early(tool);
	received->size += (size_t)got;
	return NULL;
}

struct error *tool_read_line(struct tool *tool, char **ret)
{
	for (;;) {
		char *text = (char *)buffer_room(&tool->received, 0) - tool->received.size;
		char *end =
			memchr(text + tool->searched, '\n', tool->received.size - tool->searched);

		if (end) {
			*ret = text + tool->consumed;
			tool->consumed = tool->searched = (size_t)(end + 1 - text);
			end[end > *ret && end[-1] == '\r' ? -1 : 0] = '\0';
			return NULL;
		}
		TRY(receive(tool));
	}
}

void tool_give_up(struct tool *tool)
{
	if (!tool->given_up)
		send(tool->reports, "", 1, MSG_NOSIGNAL);
	tool->given_up = true;
	tool->deadline = clock_now();
}

static struct error *await_verdict(struct tool *tool)
{
	int verdict;

	shutdown(tool->reports, SHUT_WR);
	if (!read_report(tool, &verdict))
		return error_new("%s is still at work, and will detach by itself; "
				 "to end it sooner could crash the process",
				 tool->program);
	waitpid(tool->guard, NULL, 0);
	if (verdict != GUARD_CRASHED && verdict != GUARD_KILLED)
		return NULL;
	return error_new("%s %s; the process's threads run on, but check that its GPU does",
			 tool->program, verdict == GUARD_KILLED ? "had to be killed" : "crashed");
}

struct error *tool_finish(struct tool *tool)
{
	close_pointee(&tool->input);
	close_pointee(&tool->output);

	struct error *error = tool->guard > 0 ? await_verdict(tool) : NULL;

	close_pointee(&tool->complaints);
	close_pointee(&tool->reports);
	buffer_free(&tool->received);
	return error;
}
