#include "capture/wrapper/wrapper.h"

#include "capture/intel/intel.h"
#include "capture/linux/handover.h"
#include "capture/wrapper/scenes.h"
#include "capture/wrapper/watcher.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/usage.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LINE = STDERR_FILENO + 1, OUTER_HANDOVER, FIRST_UNUSED };

/* Whoever waits for the end of the command's input or output must not wait for the watcher. */
static void keep_only(int line, int handover)
{
	int moved_line = fcntl(line, F_DUPFD, FIRST_UNUSED);
	int moved_handover = fcntl(handover, F_DUPFD, FIRST_UNUSED);
	int nothing = open("/dev/null", O_RDWR);

	dup2(nothing, STDIN_FILENO);
	dup2(nothing, STDOUT_FILENO);
	if (line == STDERR_FILENO || handover == STDERR_FILENO || fcntl(STDERR_FILENO, F_GETFD) < 0)
		dup2(nothing, STDERR_FILENO);
	dup3(moved_line, LINE, O_CLOEXEC);
	dup3(handover < 0 ? STDIN_FILENO : moved_handover, OUTER_HANDOVER, O_CLOEXEC);
	closefrom(FIRST_UNUSED);
}

static bool tell(int line, pid_t number)
{
	return send(line, &number, sizeof(number), MSG_NOSIGNAL) > 0;
}

static pid_t hear(int line)
{
	pid_t number = 0;

	return read(line, &number, sizeof(number)) > 0 ? number : 0;
}

static _Noreturn void become_watcher(struct watcher *watcher, pid_t command, int line, int handover)
{
	sigset_t all;

	/* A batch system signals every process of a job. The watcher ends when the command has. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	signal(SIGCHLD, SIG_DFL);
	setsid();
	prctl(PR_SET_NAME, WATCHER_NAME);
	keep_only(line, handover);
	program_init();
	setlinebuf(stderr); /* which all ranks share */
	if (!tell(LINE, getpid()) || !hear(LINE) || error_report(watcher_start(watcher, command)))
		_exit(EXIT_FAILURE);
	tell(LINE, true);
	close(LINE);
	watcher_run(watcher);
	_exit(EXIT_SUCCESS);
}

/* One wrapper may run within another, which must then leave this process to the new watcher. */
static int leave_outer_watcher(void)
{
	struct target self = TARGET_CLOSED;

	self.directory = proc_open(getpid());

	int handover = handover_begin(&self);

	target_close(&self);
	return handover;
}

/* By way of a child that ends at once, so that the command does not find it among its own. */
static struct error *start_watcher(struct watcher *watcher)
{
	AUTO_CLOSE handover = leave_outer_watcher();
	pid_t command = getpid();
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return error_system("cannot start the watcher");

	AUTO_CLOSE line = ends[0];
	pid_t middle = fork();

	if (!middle) {
		close(line);
		if (!fork())
			become_watcher(watcher, command, ends[1], handover);
		_exit(EXIT_SUCCESS);
	}
	close(ends[1]);
	if (middle < 0)
		return error_system("cannot start the watcher");
	waitpid(middle, NULL, 0);
	prctl(PR_SET_PTRACER, hear(line)); /* for Yama */
	return tell(line, true) && hear(line) ? NULL : error_new("the command cannot be watched");
}

static struct error *prepare(struct watcher *watcher)
{
	const struct gpu_options *gpu = &watcher->options->request.gpu;
	AUTO_FREE char *directory = NULL;

	TRY(scenes_prepare(watcher->options->pattern, &directory));
	if (!gpu->disabled) {
		watcher->cuda = cuda_prepare_environment(gpu, directory);
		intel_prepare_environment();
	}
	return start_watcher(watcher);
}

int wrapper_run(const struct pcap_options *options)
{
	static struct watcher watcher;

	watcher.options = options;
	if (error_report(prepare(&watcher)))
		return EXIT_OWN_FAILURE;
	execvp(*options->command, options->command);

	int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;

	error_report(error_system("cannot run %s", *options->command));
	_exit(status); /* we are traced, which a leak check at exit would not stand */
}
