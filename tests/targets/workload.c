/*
 * workload MIB THREADS DEPTH [OPTION...]: a heap, threads that sleep DEPTH calls down, and a
 * heartbeat. For each line of input it prints the longest pause and the work done since the last.
 *   reserve   also maps 1 TiB and touches three pages
 *   rewrite   the heartbeat keeps rewriting the heap
 *   mapping   the heartbeat keeps mapping and unmapping a page
 *   huge      the heap is on huge pages
 *   quiet     no heartbeat
 */
#include "common.h"

#include <time.h>

static uint64_t *heap;
static size_t words;
static int depth;
static bool rewriting, mapping;
static _Atomic long longest_gap, pages_written;

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

struct cell {
	int row, column;
	double weight;
};

static NOINLINE long descend(int level, long worker, const struct cell *above)
{
	struct cell cell = { level, (int)worker, above ? above->weight / 2 : 1 };
	volatile long iteration = worker % 4;
	char label[16];

	snprintf(label, sizeof(label), "level %d", level);

	long sum = level < depth ? descend(level + 1, worker, &cell) : pause();

	KEEP(label);
	return sum + iteration + cell.row;
}

static void *work(void *unused)
{
	static _Atomic long workers;

	descend(1, workers++, NULL);
	return unused;
}

static void *beat(void *unused)
{
	size_t at = 0;

	for (long last = now();;) {
		for (int i = 0; rewriting && i < 16; i++, at = (at + PAGE / 8) % words)
			memset(heap + at, (int)last, PAGE);
		pages_written += 16;
		if (mapping)
			munmap(memset(map_memory(PAGE, MAP_PRIVATE), 1, PAGE), PAGE);
		if (!rewriting)
			usleep(100);

		long time = now();

		if (time - last > longest_gap)
			longest_gap = time - last;
		last = time;
	}
	return unused;
}

static bool has_option(char **argv, const char *name)
{
	while (*argv && strcmp(*argv, name) != 0)
		argv++;
	return *argv;
}

/* Compresses about as a simulation's state does: a mixture of counters, zeros and noisy numbers. */
static void fill_heap(void)
{
	uint64_t noise = 88172645463325252;

	for (size_t i = 0; i < words; i++) {
		noise ^= noise << 13;
		noise ^= noise >> 7;
		noise ^= noise << 17;
		heap[i] = i % 4 == 0   ? i
			  : i % 4 == 1 ? 0
			  : i % 4 == 2 ? noise % 1000
				       : (0x3ff0UL << 48 | noise >> 32 << 20);
	}
}

int main(int argc, char **argv)
{
	CHECK(argc >= 4);
	words = strtoul(argv[1], NULL, 10) * MEGABYTE / sizeof(*heap);
	depth = (int)strtol(argv[3], NULL, 10);
	rewriting = has_option(argv, "rewrite");
	mapping = has_option(argv, "mapping");
	prctl(PR_SET_THP_DISABLE, !has_option(argv, "huge"), 0, 0, 0);
	heap = (uint64_t *)map_memory(words * sizeof(*heap), MAP_PRIVATE);
	if (has_option(argv, "huge"))
		madvise(heap, words * sizeof(*heap), MADV_HUGEPAGE);
	fill_heap();
	if (has_option(argv, "reserve")) {
		size_t size = MEGABYTE * MEGABYTE;
		char *reserved = map_memory(size, MAP_PRIVATE);

		reserved[0] = reserved[size / 2] = reserved[size - 1] = 1;
	}
	for (long i = strtol(argv[2], NULL, 10); i > 0; i--)
		start_thread(work, NULL);
	while (!others_are_asleep())
		usleep(1000);
	if (!has_option(argv, "quiet"))
		start_thread(beat, NULL);
	say_ready();
	for (char line[16]; fgets(line, sizeof(line), stdin); longest_gap = 0) {
		printf("%ld %ld %ld\n", longest_gap, pages_written, now());
		fflush(stdout);
	}
	say("ok");
	return 0;
}
