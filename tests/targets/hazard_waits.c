/* A thread in each common way to block. None may come back early, or with an error. */
#include "hazard.h"

#include <fcntl.h>
#include <mqueue.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <time.h>

#define SHORT_MILLISECONDS 3

static const struct timespec hour = { 3600 }, far_off = { INT32_MAX };
static char bytes[PAGE];
static struct iovec piece = { bytes, sizeof(bytes) };
static struct epoll_event event;
static sigset_t unsent;
static int messages, semaphores;
static sem_t empty;

static int timed(int socket)
{
	struct timeval timeout = { hour.tv_sec };

	CHECK(!setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)) &&
	      !setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)));
	return socket;
}

static int quiet_socket(void)
{
	int ends[2];

	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	return ends[0];
}

static int pipe_end(int which)
{
	int ends[2];

	CHECK(!pipe(ends));
	return ends[which];
}

static int filled(int fd)
{
	fcntl(fd, F_SETFL, O_NONBLOCK);
	while (write(fd, bytes, sizeof(bytes)) > 0)
		continue;
	fcntl(fd, F_SETFL, 0);
	return fd;
}

static int listener(void)
{
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	CHECK(!bind(fd, &(struct sockaddr){ AF_UNIX }, sizeof(sa_family_t)) && !listen(fd, 0));
	return fd;
}

static long connect_past_backlog(void)
{
	struct sockaddr_un name;
	struct sockaddr *address = (struct sockaddr *)&name;
	socklen_t size = sizeof(name);

	CHECK(!getsockname(listener(), address, &size));
	while (!connect(timed(socket(AF_UNIX, SOCK_STREAM, 0)), address, size))
		continue;
	return -1;
}

static long lock_twice(bool whole)
{
	int first = memfd_create("lock", 0);
	struct flock range = { .l_type = F_WRLCK };
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", first);
	CHECK(!flock(first, LOCK_EX) && !fcntl(first, F_OFD_SETLK, &range));
	return whole ? flock(open(path, O_RDWR), LOCK_EX)
		     : fcntl(open(path, O_RDWR), F_SETLKW, &range);
}

static long receive_from_queue(void)
{
	char name[32];

	snprintf(name, sizeof(name), "/hazard-%d", getpid());

	mqd_t queue = mq_open(name, O_RDWR | O_CREAT, 0600, &(struct mq_attr){ 0, 1, 8 });

	mq_unlink(name);
	return queue < 0 ? pause() : mq_timedreceive(queue, bytes, sizeof(bytes), NULL, &far_off);
}

static long read_terminal(void)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY);

	return master < 0 ? pause() : read(master, bytes, 1);
}

static long milliseconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec % 1000000 * 1000 + now.tv_nsec / 1000000;
}

static long time_out_again_and_again(void)
{
	int watcher = epoll_create1(0);

	for (;;) {
		long start = milliseconds_now();

		CHECK(!epoll_wait(watcher, &event, 1, SHORT_MILLISECONDS) &&
		      !poll(NULL, 0, SHORT_MILLISECONDS) && !usleep(SHORT_MILLISECONDS * 1000));
		CHECK(milliseconds_now() - start >= 3L * SHORT_MILLISECONDS);
	}
}

/* clang-format off */
#define WAITS(X) \
	X(accept, accept(listener(), NULL, NULL)) \
	X(timed_accept, accept4(timed(listener()), NULL, NULL, 0)) \
	X(connect, connect_past_backlog()) \
	X(recv, recv(quiet_socket(), bytes, 1, 0)) \
	X(timed_recv, recv(timed(quiet_socket()), bytes, 1, 0)) \
	X(recvmsg, recvmsg(timed(quiet_socket()), &(struct msghdr){ NULL, 0, &piece, 1 }, 0)) \
	X(recvmmsg, recvmmsg(timed(quiet_socket()), &(struct mmsghdr){ { NULL, 0, &piece, 1 } }, 1, 0, NULL)) \
	X(readv, readv(timed(quiet_socket()), &piece, 1)) \
	X(send, send(timed(filled(quiet_socket())), bytes, sizeof(bytes), 0)) \
	X(sendmsg, sendmsg(timed(filled(quiet_socket())), &(struct msghdr){ NULL, 0, &piece, 1 }, 0)) \
	X(writev, writev(timed(filled(quiet_socket())), &piece, 1)) \
	X(splice, splice(timed(quiet_socket()), NULL, pipe_end(1), NULL, 1, 0)) \
	X(pipe_read, read(pipe_end(0), bytes, 1)) \
	X(pipe_write, write(filled(pipe_end(1)), bytes, sizeof(bytes))) \
	X(terminal, read_terminal()) \
	X(eventfd, read(eventfd(0, 0), bytes, 8)) \
	X(timerfd, read(timerfd_create(CLOCK_MONOTONIC, 0), bytes, 8)) \
	X(signalfd, read(signalfd(-1, &unsent, 0), bytes, sizeof(bytes))) \
	X(inotify, read(inotify_init(), bytes, sizeof(bytes))) \
	X(select, select(0, NULL, NULL, NULL, &(struct timeval){ hour.tv_sec })) \
	X(pselect, pselect(0, NULL, NULL, NULL, NULL, &unsent)) \
	X(ppoll, ppoll(NULL, 0, &hour, &unsent)) \
	X(epoll_pwait2, epoll_pwait2(epoll_create1(0), &event, 1, &hour, &unsent)) \
	X(pause, pause()) \
	X(sigsuspend, sigsuspend(&unsent)) \
	X(sigwaitinfo, sigwaitinfo(&unsent, NULL)) \
	X(sleep_until, clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &far_off, NULL)) \
	X(futex, sem_wait(&empty)) \
	X(timed_futex, sem_timedwait(&empty, &far_off)) \
	X(flock, lock_twice(true)) \
	X(range_lock, lock_twice(false)) \
	X(msgrcv, msgrcv(messages, bytes, 1, 0, 0)) \
	X(semtimedop, semtimedop(semaphores, &(struct sembuf){ 0, -1, 0 }, 1, &hour)) \
	X(mq_receive, receive_from_queue()) \
	X(timeouts, time_out_again_and_again())

#define DEFINE(name, call) static void *wait_in_##name(void *unused) { came_back(#name, call); return unused; }
#define START(name, call) start_aside(wait_in_##name, NULL);
/* clang-format on */

static void came_back(const char *name, long result)
{
	if (done && errno == EIDRM)
		return;
	printf("harmed: %s returned %ld (%s)\n", name, result, strerror(errno));
	exit(1);
}

WAITS(DEFINE)

static void start_waits(void)
{
	sigemptyset(&unsent);
	sigaddset(&unsent, SIGUSR2);
	sem_init(&empty, 0, 0);
	messages = msgget(IPC_PRIVATE, 0600);
	semaphores = semget(IPC_PRIVATE, 1, 0600);
	WAITS(START)
	for (int quiet = 0; quiet < 5; quiet += others_are_asleep())
		usleep(2000);
}

static void end_waits(void)
{
	msgctl(messages, IPC_RMID, NULL);
	semctl(semaphores, 0, IPC_RMID);
}

static int input_watcher;

static void watch_input(void)
{
	input_watcher = epoll_create1(EPOLL_CLOEXEC);
	CHECK(!epoll_ctl(input_watcher, EPOLL_CTL_ADD, STDIN_FILENO,
			 &(struct epoll_event){ EPOLLIN }));
}

static void await_end_of_input(void)
{
	CHECK(epoll_wait(input_watcher, &(struct epoll_event){ 0 }, 1, -1) == 1);
	wait_until_done();
}

const struct scenario wait_scenarios[] = {
	{ "more-waits", start_waits, .check = end_waits },
	{ "epoll", watch_input, await_end_of_input },
	{ 0 },
};
