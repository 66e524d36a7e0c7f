#pragma once

#include "capture/epiphany/options.h"
#include "lib/base/error.h"
#include "lib/snapshot/snapshot.h"

/*
 * A saved chip has one address space, of global addresses. This gives each core its own, in which
 * its local addresses work too, and which has the program that it runs: one that the snapshot
 * holds, or one of the options'.
 */
struct error *cores_give_spaces(struct snapshot *snapshot, struct device *device,
				const struct epiphany_options *options);
