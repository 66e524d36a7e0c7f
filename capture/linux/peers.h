#pragma once

#include "capture/linux/target.h"

/*
 * Finds the other process that each thread waits for, through a pipe, a file lock or wait. It looks
 * at other processes, so it is done after the stop.
 */
void peers_find(const struct target *target, struct snapshot *snapshot);
