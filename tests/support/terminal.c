#include "tests/support/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utmp.h>

#define PATIENCE_MILLISECONDS 60000

struct terminal *terminal_start(unsigned short columns, unsigned short rows, const char *command)
{
	static struct terminal terminal;
	int device;
	const char *line = text("exec env -u NO_COLOR TERM=xterm %s", command);

	memset(&terminal, 0, sizeof(terminal));
	assert_false(
		openpty(&terminal.fd, &device, NULL, NULL, &(struct winsize){ rows, columns }));
	fcntl(terminal.fd, F_SETFD, FD_CLOEXEC);
	terminal.pid = fork();
	if (!terminal.pid) {
		signal(SIGINT, SIG_DFL);
		login_tty(device);
		execl("/bin/sh", "sh", "-c", line, NULL);
		_exit(EXIT_FAILURE);
	}
	close(device);
	return &terminal;
}

void terminal_type(struct terminal *terminal, const char *keys)
{
	assert_int_equal(write(terminal->fd, keys, strlen(keys)), strlen(keys));
}

static bool read_more(struct terminal *terminal)
{
	char piece[4096];

	if (poll(&(struct pollfd){ terminal->fd, POLLIN }, 1, PATIENCE_MILLISECONDS) < 1)
		fail_msg("nothing more came after: %s", terminal->seen + terminal->awaited);

	ssize_t size = read(terminal->fd, piece, sizeof(piece));

	assert_true(terminal->size + sizeof(piece) < sizeof(terminal->seen));
	for (ssize_t i = 0; i < size; i++)
		if (piece[i] && piece[i] != '\r')
			terminal->seen[terminal->size++] = piece[i];
	return size > 0;
}

const char *terminal_await(struct terminal *terminal, const char *wanted)
{
	const char *start = terminal->seen + terminal->awaited, *found;

	while (!(found = strstr(start, wanted)) && read_more(terminal))
		continue;
	assert_contains(start, wanted);

	size_t size = found ? (size_t)(found - start) + strlen(wanted) : 0;

	terminal->awaited += size;
	return text("%.*s", (int)size, start);
}

struct outcome terminal_finish(struct terminal *terminal)
{
	struct termios modes;
	int status = 0;

	while (read_more(terminal))
		continue;
	waitpid(terminal->pid, &status, 0);
	assert_false(tcgetattr(terminal->fd, &modes));
	assert_int_equal(modes.c_lflag & (ECHO | ICANON), ECHO | ICANON);
	close(terminal->fd);
	return (struct outcome){ WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
				 text("%s", terminal->seen + terminal->awaited), "" };
}
