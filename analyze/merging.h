/* Fills the call tree from the lanes of snapshots, and from the trees of saved databases. */
#pragma once

#include "analyze/call_tree.h"

/* Made on first use, which unwinds every thread. */
struct call_tree *world_call_tree(struct world *world);
