/* What holds a thread up, as far as its registers and its next instructions show. */
#pragma once

#include "lib/debuginfo/tracker.h"

struct blockage {
	struct tracker tracker; /* its registers; x86-64 only */
	uint64_t pc;
	const char *syscall; /* that it sleeps in; or NULL */
	uint64_t arguments[SYSCALL_ARGUMENTS];
	bool timed;		  /* it will go on by itself */
	bool spinning;		  /* on `word` */
	uint64_t word;		  /* a futex, or a word that it spins on; or 0 */
	uint32_t value, expected; /* that the word has, and had when the wait began */
};

/* A thread that handled a fatal signal counts as being where the signal found it. */
struct blockage thread_blockage(struct program *program, const struct thread *thread);
