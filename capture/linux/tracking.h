/*
 * Has the kernel note which pages a running process writes, through a userfaultfd that only pcap
 * holds. The kernel resolves each fault by itself, and undoes everything when the descriptor
 * closes.
 */
#pragma once

#include "capture/linux/loan.h"

/* From Linux 6.7, on some architectures. */
bool tracking_is_available(void);
/* The process is stopped. `ret` is a descriptor, or -1. */
struct error *tracking_open(const struct target *target, const struct loan *loan,
			    const struct thread *thread, int *ret);

/*
 * These take a whole mapping of a stopped process. To track a part would split it, and mremap
 * refuses a range that spans two.
 */
bool tracking_add(int tracking, const struct region *region);
bool tracking_covers(int tracking, const struct target *target, const struct region *region);
