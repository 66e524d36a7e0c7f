/*
 * omp_busy tasks      a healthy program that never stops making teams, tasks and locks
 * omp_busy team N     N threads that rest in nested tasks
 * omp_busy chain N    N tasks that wait for one another
 */
#include "omp_common.h"

static omp_lock_t locks[2];
static long total;

static NOINLINE long work(int amount)
{
	long sum = 0;

	for (int i = 0; i < amount; i++)
		KEEP(sum += i);
	return sum;
}

static NOINLINE long fibonacci(int n)
{
	long a, b;

	if (n < 2)
		return n + 0 * work(300);
#pragma omp task shared(a) priority(n % 3)
	a = fibonacci(n - 1);
#pragma omp task shared(b) if (n > 3) final(n < 5)
	b = fibonacci(n - 2);
#pragma omp taskwait
	return a + b;
}

static NOINLINE void pipeline(void)
{
	int cells[8] = { 0 };

#pragma omp taskgroup
	for (int i = 0; i < 200; i++) {
#pragma omp task depend(in : cells[i % 8]) depend(inout : cells[(i + 3) % 8]) shared(cells)
		cells[(i + 3) % 8] = cells[i % 8] + (int)work(2000) % 2;
	}
}

static NOINLINE void contend(void)
{
#pragma omp for schedule(dynamic)
	for (int i = 0; i < 40; i++) {
		omp_set_lock(&locks[i % 2]);
#pragma omp critical(sum)
		total += work(1000);
		omp_unset_lock(&locks[i % 2]);
	}
}

static void keep_busy(void)
{
	omp_init_lock(&locks[0]);
	omp_init_lock(&locks[1]);
	omp_set_max_active_levels(2);
	for (int round = 0;; round++) {
#pragma omp parallel num_threads(3 + round % 2)
		{
#pragma omp single
			CHECK(fibonacci(13) == 233);
#pragma omp single nowait
			pipeline();
			contend();
#pragma omp parallel num_threads(1 + omp_get_thread_num() % 2)
			{
#pragma omp task
				work(3000);
			}
		}
		count_ready();
	}
}

static NOINLINE void rest_in_tasks(int depth)
{
#pragma omp task
	depth ? rest_in_tasks(depth - 1) : park();
#pragma omp taskwait
}

static void make_chain(long length)
{
#pragma omp parallel num_threads(2)
	{
		for (long i = 0; i < length && !omp_get_thread_num(); i++) {
#pragma omp task depend(inout : total)
			total++;
		}
		park();
	}
}

int main(int argc, char **argv)
{
	int count = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;

	CHECK(argc > 1);
	if (!strcmp(argv[1], "team")) {
		announce_after(count);
#pragma omp parallel num_threads(count)
		rest_in_tasks(2);
	}
	announce_after(2);
	if (!strcmp(argv[1], "chain"))
		make_chain(count);
	keep_busy();
}
