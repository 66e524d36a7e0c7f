/* Scenarios in which the process keeps changing its shape. */
#include "hazard.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#define BLOCK_WORDS (16 * PAGE / sizeof(long))
#define BLOCK_SIZE (BLOCK_WORDS * sizeof(long))
#define CHILD_STATUS 7

/* Always mapped, with its own address in its first and last words. */
volatile uintptr_t *volatile block;

static uintptr_t *make_block(long round)
{
	static const int advice[] = { MADV_NORMAL, MADV_WIPEONFORK, MADV_DONTFORK, MADV_RANDOM,
				      MADV_DONTNEED };
	uintptr_t *made = (uintptr_t *)map_memory(BLOCK_SIZE, round % 7 ? MAP_PRIVATE : MAP_SHARED);

	if (round % 7)
		CHECK(!madvise(made, BLOCK_SIZE, advice[round % 5]));
	CHECK(!made[0] && !made[BLOCK_WORDS - 1]);
	made[0] = made[BLOCK_WORDS - 1] = (uintptr_t)made;
	if (round % 3 == 0)
		CHECK(!mprotect(made, BLOCK_SIZE, PROT_READ));
	return made;
}

static void *remap_for_ever(void *unused)
{
	for (long round = 1; !done; round++, usleep(50)) {
		volatile uintptr_t *old = block;

		block = make_block(round);
		CHECK(old[0] == (uintptr_t)old && old[BLOCK_WORDS - 1] == (uintptr_t)old);
		CHECK(!munmap((void *)old, BLOCK_SIZE));
	}
	return unused;
}

static void start_remapping(void)
{
	block = make_block(0);
	start_aside(remap_for_ever, NULL);
}

/* Not by posix_spawn: while that blocks SIGCHLD, the signal would interrupt other threads. */
static NOINLINE pid_t start_program(void)
{
	pid_t child = vfork();

	if (!child) {
		execl("/bin/sh", "sh", "-c", "exit 7", NULL);
		_exit(1);
	}
	return child;
}

static pid_t start_copy(void)
{
	pid_t child = fork();

	if (!child) {
		check_heap(64);
		_exit(CHILD_STATUS);
	}
	return child;
}

/* Each child is seen to end once, and no other ever is. */
static void *fork_for_ever(void *unused)
{
	for (long round = 0; !done; round++, usleep(500)) {
		pid_t child = round % 2 ? start_copy() : start_program();
		int status = 0;

		CHECK(child > 0 && waitpid(-1, &status, __WALL | __WNOTHREAD) == child);
		CHECK(WIFEXITED(status) && WEXITSTATUS(status) == CHILD_STATUS);
	}
	return unused;
}

static pthread_t forker;

static void start_forking(void)
{
	signal(SIGCHLD, SIG_DFL);
	forker = start_aside(fork_for_ever, NULL);
}

static void check_no_child_is_left(void)
{
	pthread_join(forker, NULL);
	CHECK(waitpid(-1, NULL, WNOHANG | __WALL) < 0);
}

static void *run_again(void *unused)
{
	while (!ready)
		usleep(1000);
	usleep((useconds_t)(clock() % 5000));
	if (!poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, 0))
		CHECK(!execv("/proc/self/exe", command_line));
	pause();
	return unused;
}

static void start_exec(void)
{
	start_aside(run_again, NULL);
}

const struct scenario change_scenarios[] = {
	{ "remap", start_remapping },
	{ "forks", start_forking, .check = check_no_child_is_left, .has_children = true },
	{ "exec", start_exec },
	{ 0 },
};
