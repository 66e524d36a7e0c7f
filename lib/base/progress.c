#include "lib/base/progress.h"

#include "lib/base/alloc.h"
#include "lib/base/clock.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define REDRAW_EVERY (200 * MILLISECOND)

static bool finishes_soon(struct progress *progress)
{
	uint64_t deadline = clock_nanoseconds(CLOCK_REALTIME) + REDRAW_EVERY;
	struct timespec until = { (time_t)(deadline / SECOND), (long)(deadline % SECOND) };

	return !sem_timedwait(&progress->finished, &until);
}

static void *paint(void *argument)
{
	struct progress *progress = argument;
	bool drawn = false;

	while (!finishes_soon(progress)) {
		uint64_t done = progress->done, total = progress->total;

		if (!total)
			continue;
		fprintf(stderr, "\rcopied %" PRIu64 " of %" PRIu64 " MiB (%" PRIu64 "%%)\033[K",
			done / MIB, total / MIB, done * 100 / total);
		drawn = true;
	}
	if (drawn)
		fputs("\r\033[K", stderr);
	return NULL;
}

void progress_start(struct progress *progress)
{
	sigset_t all, before;

	if (!isatty(STDERR_FILENO))
		return;
	sem_init(&progress->finished, 0, 0);
	/* The painter must not take a signal that the working threads are holding back. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	progress->running = !pthread_create(&progress->painter, NULL, paint, progress);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void progress_finish(struct progress *progress)
{
	if (!progress->running)
		return;
	sem_post(&progress->finished);
	pthread_join(progress->painter, NULL);
	sem_destroy(&progress->finished);
	progress->running = false;
}
