/* Runs itself again and again, from a thread other than the main one. */
#include "common.h"

#include <sys/epoll.h>

static void *sleep_on(void *unused)
{
	pause();
	return unused;
}

static void *run_again(void *program)
{
	usleep((useconds_t)(clock() % 500));
	CHECK(!execl(program, program, "again", NULL));
	return NULL;
}

static void await_file(const char *name)
{
	while (access(name, F_OK))
		usleep(1000);
}

static void *run_again_on_cue(void *program)
{
	CHECK(!remove("spawn"));
	await_file("stop");
	return run_again(program);
}

int main(int argc, char **argv)
{
	char program[4096] = "";

	CHECK(readlink("/proc/self/exe", program, sizeof(program) - 1) > 0 && argv[0]);

	if (!access("stop", F_OK)) {
		say("ok");
		return 0;
	}
	for (int i = 0; i < 20; i++)
		start_thread(sleep_on, NULL);
	if (argc == 1)
		say_ready();
	if (getenv("ON_CUE"))
		await_file("spawn");
	start_thread(getenv("ON_CUE") ? run_again_on_cue : run_again, program);
	CHECK(epoll_wait(epoll_create1(EPOLL_CLOEXEC), &(struct epoll_event){ 0 }, 1, -1) > 0);
	return 1;
}
