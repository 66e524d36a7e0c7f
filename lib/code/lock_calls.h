/* What a call does to locks. */
#pragma once

#include "lib/code/held_locks.h"

enum lock_effect {
	LOCK_TAKES = 1 << 0,
	LOCK_TRIES = 1 << 1, /* and may take */
	LOCK_GIVES = 1 << 2,
};

struct lock_call {
	const char *name;
	enum lock_effect effect;
	/* A critical ends in the function where it began, whatever that calls. */
	enum { FAMILY_CRITICAL, FAMILY_OPENMP, FAMILY_PTHREAD } family;
	unsigned argument;
	uint64_t fixed_lock; /* in place of an argument */
};

/* NULL unless it is a function that takes or gives one lock. */
const struct lock_call *lock_call_named(const char *name);
/* For any other call: whether it may return with a lock newly taken, or given up. */
enum lock_effect lasting_effect(struct lock_analysis *analysis, const struct node *node);
