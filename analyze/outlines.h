/* Where an OpenMP region or task is in the source, from what the runtime and the stacks keep. */
#pragma once

#include "analyze/openmp.h"

struct directive {
	const char *function, *file;
	uint32_t line;
};

/* Either may be 0. */
struct body {
	uint64_t entry;
	uint64_t source; /* the address of libomp's text that names the directive */
};

struct outline {
	bool sought;
	struct body body;
	struct maybe leader_sp;
};

const struct outline *region_outline(struct world *world, struct input *input,
				     const struct omp_region *region);
/* These unwind a stack only if the runtime does not record the answer. */
struct body region_body(struct world *world, struct input *input, const struct omp_region *region);
struct body task_body(struct world *world, struct input *input, const struct omp_task *task);
const struct directive *directive_of(struct world *world, struct input *input, struct body body);
/* Whether a function of a runtime opens a region, runs its body and closes it. */
bool opens_region(const char *name);
