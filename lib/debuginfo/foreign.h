#pragma once

#include "lib/snapshot/snapshot.h"

/* Adds to another writer's core what pcap would have noted: system calls and the environment. */
void foreign_core_complete(struct snapshot *snapshot);
