/* A process's place in a parallel job, from the variables that its launcher sets. */
#pragma once

#include "lib/snapshot/snapshot.h"

struct job_place {
	struct maybe rank, size;
	struct maybe local_size; /* the ranks on its node */
};

/*
 * Launchers nest, and the inner one passes the outer one's variables on. Those that `inherited`
 * has too are passed over; it may be NULL.
 */
struct job_place rank_find(const text_list *environment, const text_list *inherited);

static inline bool rank_has_siblings(const struct snapshot *snapshot)
{
	return snapshot->rank.known && (snapshot->rank.value || snapshot->job_size.value > 1);
}
