/* hazard MIB SCENARIO...: when its input ends, it checks itself for harm. */
#include "hazard.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#define MOST_SCENARIOS 8

volatile int done, ready;
uint64_t *heap;
size_t heap_words;
char **command_line;
static const struct scenario *chosen[MOST_SCENARIOS + 1];
static struct scenario together;
static int wake[2];
static volatile int main_is_running, child_signals;
static int threads_before, files_before;

pthread_t start_aside(void *(*body)(void *), void *argument)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, malloc(24 * PAGE), 24 * PAGE);
	CHECK(!pthread_create(&thread, &attributes, body, argument));
	return thread;
}

void wait_until_done(void)
{
	char byte;

	while (!done)
		CHECK(read(wake[0], &byte, 1) == 0);
}

void check_heap(size_t stride)
{
	for (size_t i = 0; i < heap_words; i += HEAP_STEP * stride)
		CHECK(heap[i] == i * 3);
}

static int count_entries(const char *path)
{
	DIR *listing = opendir(path);
	int count = 0;

	CHECK(listing);
	while (readdir(listing))
		count++;
	closedir(listing);
	return count;
}

static void *control(void *unused)
{
	sigset_t for_main;

	sigemptyset(&for_main);
	sigaddset(&for_main, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &for_main, NULL);
	while (!main_is_running)
		usleep(1000);
	usleep(20000);
	threads_before = count_entries("/proc/thread-self/../../task");
	files_before = count_entries("/proc/thread-self/fd");
	say_ready();
	ready = 1;
	while (getchar() != EOF)
		continue;
	CHECK(together.changes_threads || count_entries("/proc/self/task") == threads_before);
	CHECK(count_entries("/proc/thread-self/fd") == files_before);
	CHECK(together.has_children || (waitpid(-1, NULL, WNOHANG | __WALL) < 0 && !child_signals));
	check_heap(1);
	done = 1;
	close(wake[1]);
	while (main_is_running && !together.changes_threads)
		usleep(1000);
	for (const struct scenario **next = chosen; *next; next++)
		if ((*next)->check)
			(*next)->check();
	say("ok");
	_exit(0);
	return unused;
}

static void count_child_signal(int number)
{
	child_signals += number == SIGCHLD;
}

static const struct scenario *find_scenario(const char *name)
{
	const struct scenario *lists[] = { thread_scenarios, memory_scenarios, policy_scenarios,
					   wait_scenarios, change_scenarios };

	for (size_t i = 0; i < sizeof(lists) / sizeof(lists[0]); i++)
		for (const struct scenario *next = lists[i]; next->name; next++)
			if (!strcmp(next->name, name))
				return next;
	return NULL;
}

static void choose(char **names)
{
	for (size_t i = 0; names[i]; i++) {
		CHECK(i < MOST_SCENARIOS && (chosen[i] = find_scenario(names[i])));
		CHECK(!together.run || !chosen[i]->run);
		together.run = together.run ?: chosen[i]->run;
		together.changes_threads |= chosen[i]->changes_threads;
		together.has_children |= chosen[i]->has_children;
	}
}

int main(int argc, char **argv)
{
	static char alternate[16 * PAGE];
	sigset_t blocked, now;
	stack_t stack = { alternate, 0, sizeof(alternate) };

	CHECK(argc >= 3 && !pipe2(wake, O_CLOEXEC));
	command_line = argv;
	choose(argv + 2);
	prctl(PR_SET_THP_DISABLE, strcmp(argv[2], "huge-pages") != 0, 0, 0, 0);
	heap_words = strtoul(argv[1], NULL, 10) * MEGABYTE / sizeof(*heap);
	heap = (uint64_t *)map_memory(heap_words * sizeof(*heap) + PAGE, MAP_PRIVATE);
	for (size_t i = 0; i < heap_words; i += HEAP_STEP)
		heap[i] = i * 3;
	signal(SIGCHLD, count_child_signal);
	sigaltstack(&stack, NULL);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR2);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	start_aside(control, NULL);
	for (const struct scenario **next = chosen; *next; next++)
		if ((*next)->set_up)
			(*next)->set_up();
	main_is_running = 1;
	(together.run ?: wait_until_done)();
	sigprocmask(SIG_SETMASK, NULL, &now);
	CHECK(sigismember(&now, SIGUSR2) && !sigismember(&now, SIGUSR1) &&
	      !sigismember(&now, SIGTERM));
	CHECK(!sigaltstack(NULL, &stack) && stack.ss_sp == alternate && !stack.ss_flags);
	main_is_running = 0;
	for (;;)
		pause();
}
