/* What the OpenMP targets share. Their threads may spin, so they count themselves ready. */
#pragma once

#include "common.h"

#include <omp.h>

/* On one line with its body, so that __LINE__ is the directive's. */
#define OMP(directive) PRAGMA(omp directive)
#define PRAGMA(text) _Pragma(#text)

static int still_to_come;

static inline void count_ready(void)
{
	__atomic_sub_fetch(&still_to_come, 1, __ATOMIC_SEQ_CST);
}

static inline void await(const int *flag, int value)
{
	while (__atomic_load_n(flag, __ATOMIC_SEQ_CST) < value)
		usleep(200);
}

static inline void raise_flag(int *flag)
{
	__atomic_add_fetch(flag, 1, __ATOMIC_SEQ_CST);
}

static inline void *announce_count(void *unused)
{
	while (__atomic_load_n(&still_to_come, __ATOMIC_SEQ_CST) > 0)
		usleep(200);
	usleep(30000);
	stay_until_released();
	return unused;
}

static NOINLINE void announce_after(int count)
{
	still_to_come = count;
	pthread_setname_np(start_thread(announce_count, NULL), "announcer");
}

/* The compiler cannot tell that this never returns, and so keeps the code after it. */
static NOINLINE __attribute__((unused)) void park(void)
{
	static volatile bool forever = true;

	count_ready();
	while (forever)
		pause();
}
