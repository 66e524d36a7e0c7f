#pragma once

#include "lib/code/lock_calls.h"

/*
 * Adds the locks at constant addresses that every path to node `at` has taken and kept. Only paths
 * that can end with the frame's registers, and in a wait for `awaited`, count. Returns whether they
 * all hold some lock, wherever it lies.
 */
bool locks_taken_before(struct lock_analysis *analysis, const struct routine *routine, uint32_t at,
			const struct frame *frame, uint64_t awaited, address_list *out);
