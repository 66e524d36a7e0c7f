/* Joins saved databases to the other inputs, so that no snapshot counts twice. */
#pragma once

#include "analyze/world.h"
#include "lib/base/error.h"

/* Takes them over, after the world's snapshots. Settles a `detail` that the user left unset. */
struct error *saved_admit(saved_list *databases, struct world *world);
