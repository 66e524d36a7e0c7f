/* The OpenMP state of an input, with the ids that SQL knows it by. */
#pragma once

#include "analyze/world.h"
#include "capture/openmp/openmp.h"

/* Only its runtimes. */
struct openmp *input_runtimes(struct input *input);
struct openmp *input_openmp(struct world *world, struct input *input);

/* Each input has a block of ids, so that numbering one's tasks does not read the others. */
static inline int64_t input_id_for(const struct input *input, size_t number)
{
	return (input->id - 1) * IDS_PER_SNAPSHOT + (int64_t)number + 1;
}
