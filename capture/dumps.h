#pragma once

#include "capture/epiphany/options.h"
#include "lib/base/error.h"
#include "lib/snapshot/snapshot.h"

/* Adds the devices of each dump. One that is unreadable is a problem, unless it is all there is. */
struct error *dumps_read(struct snapshot *snapshot, const struct epiphany_options *epiphany);
/* Turns the error into a problem, and frees the space that the dumps take. */
void dumps_give_up(struct snapshot *snapshot, struct error *error);
