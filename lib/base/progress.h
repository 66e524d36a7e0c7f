/*
 * A progress line on standard error, if that is a terminal. It is drawn by its own thread, so a
 * blocked terminal never holds up the work, and with it a stopped target.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdint.h>

struct progress {
	_Atomic uint64_t done, total; /* bytes; the work adds to both */
	bool running;
	pthread_t painter;
	sem_t finished;
};

void progress_start(struct progress *progress);
void progress_finish(struct progress *progress);
