/* A scenario puts the process in a state that a careless capture would harm. */
#pragma once

#include "common.h"

struct scenario {
	const char *name;
	void (*set_up)(void);
	/* On the main thread, which is the one to be borrowed, until `done`. NULL: it just waits.
	 */
	void (*run)(void);
	void (*check)(void);
	bool changes_threads, has_children;
};

/* The heap has a known value in each word whose index is a multiple of this. */
#define HEAP_STEP 511

extern volatile int done, ready;
extern uint64_t *heap;
extern size_t heap_words;
extern char **command_line;
extern const struct scenario thread_scenarios[], memory_scenarios[], policy_scenarios[],
	wait_scenarios[], change_scenarios[];

/* On a stack that pcap cannot prove to be one, so that the thread is never borrowed. */
pthread_t start_aside(void *(*body)(void *), void *argument);
/* Blocks until `done`. */
void wait_until_done(void);
void check_heap(size_t stride);
