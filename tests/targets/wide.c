/*
 * wide SHAPE COUNT: a program that is large in one way. COUNT is even.
 *   threads     with one stack, all waiting for one mutex
 *   stacks      threads, each with a stack of its own
 *   chain       threads, each waiting for a mutex that the next holds
 *   cycle       the same, and the last waits for the first
 *   pairs       threads, in cycles of two
 *   recursion   frames of one function
 *   mutual      frames of two functions that call each other
 *   mappings    half of them of a file
 *   libraries   loads 0.so and so on, and calls through them all; build those with -DLIBRARY
 *   heap        mebibytes, with one page of each touched
 *   files       open ones
 */
#include "common.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/resource.h>

typedef long passage(void **next);

#ifdef LIBRARY

passage pass;
static long passes;
static __thread long own_passes;

long pass(void **next)
{
	long before = passes++ + own_passes++;

	return before + (*next ? ((passage *)*next)(next + 1) : pause());
}

#else

#define SMALL_STACK (64UL * 1024)
#define FRAME_SIZE 128
#define PATH_BITS 14

static long count, ring;
static pthread_mutex_t *mutexes;
static pthread_barrier_t all_hold;

static void *contend(void *unused)
{
	pthread_mutex_lock(mutexes);
	return unused;
}

static NOINLINE long turn(long path, int bits)
{
	if (!bits)
		return pause();
	if (path & 1)
		return turn(path / 2, bits - 1) + 1;
	return turn(path / 2, bits - 1) + 2;
}

static void *wander(void *number)
{
	return (void *)turn((long)number, PATH_BITS);
}

/* Neighbours swap places, so that the waits do not follow the order of the threads. */
static void *follow(void *number)
{
	long own = (long)number < 2 ? (long)number : (long)number ^ 1;

	pthread_mutex_lock(&mutexes[own]);
	pthread_barrier_wait(&all_hold);
	pthread_mutex_lock(&mutexes[own - own % ring + (own + 1) % ring]);
	return NULL;
}

static NOINLINE long descend(long left)
{
	return left > 1 ? descend(left - 1) + left : pause();
}

static long odd(long left);

static NOINLINE long even(long left)
{
	return left > 1 ? odd(left - 1) + left : pause();
}

static NOINLINE long odd(long left)
{
	return left > 1 ? even(left - 1) - left : pause();
}

static void *recurse(void *function)
{
	return (void *)((long (*)(long))function)(count);
}

static void *cross_libraries(void *unused)
{
	void **passages = calloc((size_t)count + 1, sizeof(*passages));

	for (long i = 0; i < count; i++) {
		char path[32];

		snprintf(path, sizeof(path), "./%ld.so", i);
		CHECK((passages[i] = dlsym(dlopen(path, RTLD_NOW), "pass")));
	}
	CHECK(*passages);
	((passage *)*passages)(passages + 1);
	free(passages);
	return unused;
}

static void start(void *(*body)(void *), void *argument, long frames)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, SMALL_STACK + (size_t)frames * FRAME_SIZE);
	CHECK(!pthread_create(&thread, &attributes, body, argument));
}

static void start_threads(void *(*body)(void *), long first)
{
	mutexes = calloc((size_t)count, sizeof(pthread_mutex_t));
	pthread_barrier_init(&all_hold, NULL, (unsigned)(count - first));
	if (first || body == contend)
		pthread_mutex_lock(mutexes);
	for (long i = first; i < count; i++)
		start(body, (void *)i, 0);
}

static void map_many(void)
{
	int file = open("mapped", O_RDWR | O_CREAT, 0600);

	CHECK(!ftruncate(file, PAGE));
	for (long i = 0; i < count; i += 2) {
		*map_memory(PAGE, MAP_PRIVATE) = 1;
		CHECK(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, file, 0) != MAP_FAILED);
	}
}

static void touch_heap(void)
{
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);

	char *heap = map_memory((size_t)count * MEGABYTE, MAP_PRIVATE);

	for (size_t i = 0; i < (size_t)count; i++)
		heap[i * MEGABYTE] = 1;
}

static void open_many(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
	for (long i = 0; i < count; i++)
		CHECK(open("/dev/null", O_RDONLY) >= 0);
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);

	const char *shape = argv[1];

	count = strtol(argv[2], NULL, 10);
	ring = strcmp(shape, "pairs") ? count : 2;
	if (!strcmp(shape, "threads"))
		start_threads(contend, 0);
	else if (!strcmp(shape, "stacks"))
		start_threads(wander, 0);
	else if (!strcmp(shape, "chain") || !strcmp(shape, "cycle") || !strcmp(shape, "pairs"))
		start_threads(follow, !strcmp(shape, "chain"));
	else if (!strcmp(shape, "recursion") || !strcmp(shape, "mutual"))
		start(recurse, *shape == 'r' ? descend : even, count);
	else if (!strcmp(shape, "libraries"))
		start(cross_libraries, NULL, count);
	else if (!strcmp(shape, "mappings"))
		map_many();
	else if (!strcmp(shape, "heap"))
		touch_heap();
	else
		open_many();
	announce_when_asleep();
	pause();
}

#endif
