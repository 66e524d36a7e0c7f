/*
 * What a snapshot without bulk memory needs besides stacks: small globals, thread-locals, awaited
 * locks, OpenMP's structures, and the lists of libraries and of generated code. The code that will
 * later read those runs here on the stopped process, and the pages that it reads are kept.
 */
#pragma once

#include "capture/openmp/openmp.h"
#include "lib/debuginfo/jit.h"

struct essentials {
	struct snapshot *view;
	struct catalog catalog;
	struct program *program;
	struct openmp *openmp;
	address_list jit_lists;
};

/* Before the stop, since it opens every module. Takes over `view`, which reads the live process. */
void essentials_prepare(struct essentials *essentials, struct snapshot *view, bool with_openmp);
/* Returns false if it gave up on OpenMP's tasks at the limit. */
bool essentials_find(struct essentials *essentials, const struct device *host, size_t task_limit,
		     range_list *wanted);
void essentials_free(struct essentials *essentials);
