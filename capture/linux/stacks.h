#pragma once

#include "capture/linux/regions.h"
#include "capture/linux/tracer.h"

/* The memory that unwinding the threads can need, sorted. */
range_list stacks_find(const struct tracer *tracer, const struct regions *regions,
		       const struct device *host);
