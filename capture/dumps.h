#pragma once

#include "capture/epiphany/options.h"
#include "lib/base/error.h"
#include "lib/snapshot/core_write.h"

/* Adds the devices of each dump. One that is unreadable is a problem, unless it is all there is. */
struct error *dumps_read(struct snapshot *snapshot, const struct epiphany_options *epiphany);
/* Turns the error into a problem, and frees the space that the dumps take. */
void dumps_give_up(struct snapshot *snapshot, struct error *error);
/* As core_write_rest. Dumps that do not fit on the disk become problems, and the host is saved. */
struct error *dumps_write_rest(struct core_writer *writer, struct snapshot *snapshot);
