/*
 * What a snapshot without bulk memory needs besides stacks: small globals, thread-locals, and the
 * lists of libraries and of generated code. The code that will later read those lists runs here on
 * the stopped process, and the pages that it reads are the ones that are kept.
 */
#pragma once

#include "lib/debuginfo/jit.h"

struct essentials {
	struct snapshot *view;
	struct catalog catalog;
	struct program *program;
	address_list jit_lists;
};

/* Before the stop, since it opens every module. Takes over `view`, which reads the live process. */
void essentials_prepare(struct essentials *essentials, struct snapshot *view);
void essentials_find(struct essentials *essentials, const struct device *host, range_list *wanted);
void essentials_free(struct essentials *essentials);
