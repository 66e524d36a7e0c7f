#include "capture/intel/worker.h"

#include "capture/waiting.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/snapshot/device_file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOK_MILLISECONDS 5
/* For a reader to come back from the driver, once it is asked to stop. */
#define READER_PATIENCE (500 * MILLISECOND)
/* Longer than the driver takes to resume a whole tile in one call. */
#define WORKER_PATIENCE (5 * SECOND)
#define RESCUE_TIME (30 * SECOND)

/* What the keeper tells pcap: the signal that ended the worker, or one of these. */
enum { ENDED_WELL = 0, ENDED_HUNG = -1, ENDED_FAILED = -2 };

static const int crashes[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT };
static sem_t reader_ended;
static _Atomic int crash;
static _Thread_local bool is_main_thread;

bool work_may_read(const struct work *work)
{
	return !work->cancelled && clock_now() < work->deadline;
}

void work_show_life(struct work *work)
{
	work->last_sign = clock_now();
}

void work_report(struct work *work, const char *advice, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *message = must_vformat(format, arguments);
	va_end(arguments);

	struct snapshot carrier = { .problems = { &(struct problem){ PROBLEM_GPU, message, advice },
						  1 } };
	uint64_t size = work->problems_size;

	if (!work->rescuing)
		error_free(device_file_append(work->problems, &size, &carrier, NULL));
	work->problems_size = size;
}

void work_report_error(struct work *work, const char *advice, struct error *error)
{
	if (error)
		work_report(work, advice, "%s", error->message);
	error_free(error);
}

/* Only the main thread's crash ends the worker. */
static void park(int number)
{
	if (is_main_thread) {
		signal(number, SIG_DFL);
		raise(number);
		return;
	}
	crash = number;
	sem_post(&reader_ended);
	for (;;)
		pause();
}

struct reader {
	void (*read)(void *context);
	void *context;
};

static void *run_reader(void *argument)
{
	const struct reader *reader = argument;

	reader->read(reader->context);
	sem_post(&reader_ended);
	return NULL;
}

static bool reader_ends_soon(void)
{
	uint64_t until = clock_now() + LOOK_MILLISECONDS * MILLISECOND;
	struct timespec time = { (time_t)(until / SECOND), (long)(until % SECOND) };

	return !sem_clockwait(&reader_ended, CLOCK_MONOTONIC, &time);
}

struct error *work_apart(struct work *work, void (*read)(void *context), void *context)
{
	static struct reader reader;
	pthread_t thread;

	reader = (struct reader){ read, context };
	if ((errno = pthread_create(&thread, NULL, run_reader, &reader)))
		return error_system("cannot start a thread");
	for (uint64_t limit = clock_now() + READER_PATIENCE; !reader_ends_soon();) {
		work_show_life(work);
		if (work_may_read(work))
			limit = clock_now() + READER_PATIENCE;
		else if (clock_now() > limit)
			return error_new("the driver did not answer in time");
	}
	if (crash)
		return error_new("reading it crashed with SIG%s", sigabbrev_np(crash));
	pthread_join(thread, NULL);
	return NULL;
}

static _Noreturn void run_worker(struct work *work, void (*route)(struct work *work))
{
	sigset_t signals;

	prctl(PR_SET_NAME, "intel-worker");
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
	sem_init(&reader_ended, 0, 0);
	is_main_thread = true;
	sigemptyset(&signals);
	for (size_t i = 0; i < COUNT_OF(crashes); i++) {
		sigaddset(&signals, crashes[i]);
		signal(crashes[i], park);
	}
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
	route(work);
	_exit(0);
}

/* `lifeline` ends when pcap does, or when it has had enough. */
static int keep_worker(struct work *work, void (*route)(struct work *work), int lifeline)
{
	uint64_t since = work->deadline;
	int status = 0;

	work_show_life(work);

	pid_t worker = fork();

	if (!worker) {
		close(lifeline);
		run_worker(work, route);
	}
	if (worker < 0)
		return ENDED_FAILED;
	while (!waitpid(worker, &status, WNOHANG)) {
		bool listening = !work->cancelled && !work->rescuing;

		if (poll(&(struct pollfd){ lifeline, POLLIN }, listening, LOOK_MILLISECONDS) > 0) {
			work->cancelled = true;
			since = MIN(since, clock_now());
		}
		if (clock_now() > MAX(since + SECOND, work->last_sign + WORKER_PATIENCE)) {
			kill(worker, SIGKILL);
			/* One that is stuck in the kernel must not hold up the rescue. */
			for (int i = 0; i < 200 && !waitpid(worker, NULL, WNOHANG); i++)
				poll(NULL, 0, LOOK_MILLISECONDS);
			return ENDED_HUNG;
		}
	}
	return WIFSIGNALED(status) ? WTERMSIG(status) : status ? ENDED_FAILED : ENDED_WELL;
}

/* Whoever reads pcap's output must not wait for these processes, nor get what a driver prints. */
static void close_others(const struct work *work, int lifeline)
{
	int last = MAX(lifeline, MAX(work->devices, work->problems));

	for (int fd = 0; fd < last; fd++)
		if (fd != lifeline && fd != work->devices && fd != work->problems)
			close(fd);
	closefrom(last + 1);
	for (int fd = 0; fd >= 0 && fd < STDERR_FILENO;)
		fd = open("/dev/null", O_RDWR);
}

static _Noreturn void run_keeper(struct work *work, void (*route)(struct work *work), int lifeline)
{
	setsid();
	prctl(PR_SET_NAME, "intel-keeper");
	signal(SIGCHLD, SIG_DFL);
	close_others(work, lifeline);

	int end = keep_worker(work, route, lifeline);

	if (work->holding) {
		work->rescuing = true;
		work->cancelled = false;
		work->deadline = clock_now() + RESCUE_TIME;
		keep_worker(work, route, lifeline);
	}
	send(lifeline, &end, sizeof(end), MSG_NOSIGNAL);
	_exit(0);
}

static pid_t start_keeper(struct work *work, void (*route)(struct work *work), int lifeline)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);

	pid_t keeper = fork();

	if (!keeper)
		run_keeper(work, route, lifeline);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return keeper;
}

static struct error *describe_end(int end)
{
	if (end == ENDED_HUNG)
		return error_new("the driver did not answer in time");
	if (end == ENDED_FAILED)
		return error_new("the process that reads it failed");
	return end ? error_new("the process that reads it died of SIG%s", sigabbrev_np(end)) : NULL;
}

struct error *work_run(struct work *work, void (*route)(struct work *work))
{
	uint64_t deadline = work->deadline + 2 * WORKER_PATIENCE;
	int ends[2], end;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return error_system("cannot make a socket");

	AUTO_CLOSE lifeline = ends[0];
	pid_t keeper = start_keeper(work, route, ends[1]);

	close_pointee(&ends[1]);
	if (keeper < 0)
		return error_system("cannot start a process");
	if (!wait_until_ready(lifeline, POLLIN, deadline)) {
		shutdown(lifeline, SHUT_WR);
		poll(&(struct pollfd){ lifeline, POLLIN }, 1, 2 * READER_PATIENCE / MILLISECOND);
	}
	if (recv(lifeline, &end, sizeof(end), MSG_DONTWAIT) != sizeof(end))
		return error_new("its capture did not end, and goes on letting go of it alone");
	waitpid(keeper, NULL, 0);
	return describe_end(end);
}
