/* Scenarios about kinds of memory. Tests read the globals through eval(). */
#include "hazard.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#define COUNTERS 256
#define ON_STACK 7

volatile long *counters[COUNTERS];
static volatile long in_data = 1;
char *secret, *sparse, *shared, *cut_file;

/* At any one moment the counters are equal, or the earlier ones lead by one. */
static void *count_everywhere(void *unused)
{
	volatile long on_stack = 0;

	counters[ON_STACK] = counters[ON_STACK] ?: &on_stack;
	for (long value = 1; !done; value++) {
		for (int i = 0; i < COUNTERS; i++)
			*counters[i] = value;
		if (value % 128 == 0)
			usleep(100);
	}
	counters[ON_STACK] = NULL;
	return unused;
}

static volatile long *advised(int advice)
{
	char *page = map_memory(3 * PAGE, MAP_PRIVATE) + PAGE;

	CHECK(!madvise(page, PAGE, advice));
	return (long *)page;
}

static char *map_file(int fd, size_t size, int flags)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static void start_counters(void)
{
	int file = open("counter.bin", O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	CHECK(!ftruncate(file, PAGE) && !unlink("counter.bin"));
	counters[0] = (long *)map_memory(PAGE, MAP_PRIVATE);
	counters[1] = advised(MADV_WIPEONFORK);
	counters[2] = advised(MADV_DONTFORK);
	counters[3] = (long *)map_memory(PAGE, MAP_SHARED);
	counters[4] = &in_data;
	counters[5] = (long *)map_file(file, PAGE, MAP_SHARED);
	counters[6] = calloc(1, sizeof(long));
	for (size_t i = ON_STACK + 1; i < COUNTERS; i++)
		counters[i] =
			(long *)&heap[i * (heap_words / HEAP_STEP / COUNTERS) * HEAP_STEP + 1];
	/* An unmodified private page shows whatever is written to its file. */
	shared = map_file(file, PAGE, MAP_PRIVATE);
	start_aside(count_everywhere, NULL);
	while (*counters[0] < 2)
		usleep(100);
}

/* The capture does not stop the child. */
static void start_counting_child(void)
{
	long *words = (long *)map_memory(PAGE * 4 * COUNTERS, MAP_SHARED);

	for (size_t i = 0; i < COUNTERS; i++)
		counters[i] = words + i * 4 * PAGE / sizeof(long);
	if (!fork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		closefrom(0);
		count_everywhere(NULL);
	}
	while (*counters[0] < 2)
		usleep(1000);
}

static void hide_secret(int number)
{
	(void)number;
	madvise(secret, PAGE, MADV_DONTDUMP);
	close(creat("hidden", 0600));
}

/* Built at run time, so that the program's file does not hold it. */
static void make_secret(void)
{
	secret = map_memory(3 * PAGE, MAP_PRIVATE) + PAGE;
	mprotect(secret - PAGE, PAGE, PROT_NONE);
	mprotect(secret + PAGE, PAGE, PROT_NONE);
	for (int i = 0; i < 26; i++)
		((volatile char *)secret)[i] = (char)('z' - i);
	signal(SIGUSR1, hide_secret);
}

static void make_hidden_secret(void)
{
	make_secret();
	hide_secret(0);
}

static void reserve_a_terabyte(void)
{
	size_t size = MEGABYTE * MEGABYTE;

	sparse = map_memory(size, MAP_PRIVATE);
	sparse[0] = 1;
	sparse[size / 2] = 2;
	sparse[size - 1] = 3;
}

static void touch_scattered_pages(void)
{
	sparse = map_memory(40000UL * 32 * PAGE, MAP_PRIVATE);
	for (size_t i = 0; i < 40000; i++)
		sparse[i * 32 * PAGE] = (char)(i % 100);
}

static void share_sparsely(void)
{
	shared = map_memory(1024 * MEGABYTE, MAP_SHARED);
	shared[0] = 1;
	shared[512 * MEGABYTE] = 2;
	madvise(shared + 512 * MEGABYTE, PAGE, MADV_DONTNEED); /* it keeps its data, unmapped */
}

static void check_no_growth(void)
{
	struct rusage usage;

	CHECK(!getrusage(RUSAGE_SELF, &usage) && usage.ru_maxrss < 32L * 1024);
}

static long private_kilobytes(void)
{
	FILE *usage = fopen("/proc/self/smaps_rollup", "r");
	char line[256];
	long size = 0;

	CHECK(usage);
	while (fgets(line, sizeof(line), usage))
		if (!strncmp(line, "Private_Dirty:", 14))
			size = strtol(line + 14, NULL, 10);
	fclose(usage);
	return size;
}

static void share_heap_with_a_child(void)
{
	if (!fork()) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		closefrom(0);
		pause();
	}
}

static void check_still_shared(void)
{
	CHECK(private_kilobytes() < 8L * 1024);
}

static void map_past_the_end(void)
{
	int file = open("short.bin", O_RDWR | O_CREAT, 0600);

	CHECK(!ftruncate(file, PAGE));
	cut_file = map_file(file, 3 * PAGE, MAP_PRIVATE);
	cut_file[0] = 7;
}

const struct scenario memory_scenarios[] = {
	{ "counters", start_counters },
	{ "counting-child", start_counting_child, .has_children = true },
	{ "secret", make_hidden_secret },
	{ "late-secret", make_secret },
	{ "terabyte", reserve_a_terabyte, .check = check_no_growth },
	{ "scattered", touch_scattered_pages },
	{ "sparse-shared", share_sparsely, .check = check_no_growth },
	{ "forked", share_heap_with_a_child, .check = check_still_shared, .has_children = true },
	{ "past-the-end", map_past_the_end },
	{ 0 },
};
