/* timeouts FILE: ends once each kind of timeout that a stop restarts has expired, after FILE
 * appears. */
#include "common.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/time.h>

#define MILLISECONDS 300L

static void poll_nothing(void)
{
	CHECK(!epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, MILLISECONDS));
}

static void await_no_signal(void)
{
	sigset_t none;

	sigemptyset(&none);
	CHECK(sigtimedwait(&none, NULL, &(struct timespec){ 0, MILLISECONDS * 1000000 }) < 0 &&
	      errno == EAGAIN);
}

static void receive_nothing(void)
{
	struct timeval timeout = { 0, MILLISECONDS * 1000 };
	int ends[2];

	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	CHECK(!setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
	CHECK(recv(ends[0], &(char){ 0 }, 1, 0) < 0 && errno == EAGAIN);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	say_ready();
	while (access(argv[1], F_OK))
		usleep(1000);
	poll_nothing();
	await_no_signal();
	receive_nothing();
	say("ok");
	return 0;
}
