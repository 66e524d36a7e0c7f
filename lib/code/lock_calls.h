/* What a call does to locks. */
#pragma once

#include "lib/code/held_locks.h"

enum lock_effect {
	LOCK_TAKES = 1 << 0,
	LOCK_TRIES = 1 << 1, /* and may take */
	LOCK_GIVES = 1 << 2,
	LOCK_UNSEEN = 1 << 3, /* it runs code that we cannot follow */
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
/* Also for a helper, such as a guard's destructor, that always makes just one such call. */
const struct lock_call *lock_call_of(struct lock_analysis *analysis, const struct node *node);
/* Which lock that is, given the values before the call. */
struct maybe lock_of_call(struct lock_analysis *analysis, const struct node *node,
			  const struct tracker *tracker);
/* For any other call: whether it may return with a lock newly taken, or given up. */
enum lock_effect lasting_effect(struct lock_analysis *analysis, const struct node *node);
