/*
 * One moment cannot tell a team that is stuck from one that is about to move on. So when threads
 * wait at a barrier for one that could still arrive, pcap looks again after it has let them go.
 */
#pragma once

#include "capture/openmp/openmp.h"

/*
 * Adds to the snapshot the teams that have stood still since `released_at`. `runtimes` are where
 * their modules start, and `live` reads the running process.
 */
void openmp_watch(struct snapshot *snapshot, const address_list *runtimes, const extent_list *live,
		  uint64_t released_at);
/* For how many nanoseconds after the snapshot the region was seen not to move. */
struct maybe openmp_stall(const struct omp_region *region);
