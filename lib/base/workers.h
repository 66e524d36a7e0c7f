#pragma once

#include <stddef.h>

/* The CPUs that this process may use, less the share of others that work beside it. */
size_t workers_available(void);
void workers_share_among(size_t processes);

/* Runs `work` on up to `most` threads, no more than there are CPUs, and waits for them all. */
void workers_run(size_t most, void (*work)(void *context), void *context);

/* Calls `work` once for each index below `count`, starting them in order. */
void workers_for_each(size_t count, size_t most, void (*work)(void *context, size_t index),
		      void *context);
