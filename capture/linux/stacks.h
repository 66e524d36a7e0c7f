#pragma once

#include "capture/linux/regions.h"
#include "capture/linux/tracer.h"

/* Adds the memory that unwinding the threads can need. */
void stacks_find(const struct tracer *tracer, const struct regions *regions,
		 const struct device *host, range_list *wanted);
