/* Captures an Epiphany chip, and leaves each core running, idle or halted as it was. */
#pragma once

#include "capture/epiphany/options.h"
#include "capture/epiphany/reading.h"
#include "capture/linux/target.h"

struct chip_request {
	const struct epiphany_options *options;
	enum chip_extent extent;
	const struct target *target; /* or NULL */
};

/* Adds a dump, unless there is no chip to take. If only part is read, that is a problem. */
struct error *epiphany_capture(const struct chip_request *request, struct snapshot *snapshot);
/* Releases the cores that a killed pcap left halted; or with `all`, every halted core. */
struct error *epiphany_resume(const struct epiphany_options *options, bool all);
