/* The reader for CUDA core dumps. */
#pragma once

#include "capture/nvidia/sections.h"
#include "lib/snapshot/snapshot.h"

/* Adds the dump's devices. Damage that leaves something to read becomes a problem. */
struct error *cuda_dump_read(struct snapshot *snapshot, const struct dump *dump);
/* The host thread that made its first context; 0 if it does not say. */
uint64_t cuda_dump_host_tid(const struct dump *dump);
