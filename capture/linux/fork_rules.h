/*
 * When a copy-on-write snapshot is worth it and safe. Each function returns the reason to keep the
 * process frozen instead, or NULL. docs/capture.md explains every rule.
 */
#pragma once

#include "capture/linux/regions.h"
#include "capture/linux/tracer.h"

/* The memory that a fork would share, and could come to duplicate. */
uint64_t fork_shared_size(const struct target *target);

const char *fork_rules_for_pages(const struct target *target);
/* Cheap, so it is asked again once the process has stopped. `size` is what is to be copied. */
const char *fork_rules_for_process(const struct target *target, uint64_t size);
/* `output_in_memory`: the snapshot goes to a file system that takes memory too. */
const char *fork_rules_for_machine(const struct target *target, uint64_t shared,
				   bool output_in_memory);
const char *fork_rules_for_regions(const struct regions *regions);
const char *fork_rules_for_files(const struct snapshot *snapshot);
const char *fork_rules_for_threads(const struct tracer *tracer);
/* For the thread that would make the fork. */
const char *fork_rules_for_borrowing(const struct target *target, pid_t tid);
