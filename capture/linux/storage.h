/* Where copied memory goes, and whether it fits there. */
#pragma once

#include "capture/linux/attempt.h"

bool storage_takes_memory(const struct capture *capture);
struct error *storage_check(const struct capture *capture, uint64_t size);
/* For memory that is written as it is. */
struct error *storage_check_plain(const struct capture *capture, const extent_list *memory);
struct error *storage_stash(struct capture *capture, extent_list *memory);
/* Compressing is slow, so a target that is `held` waits only for a plain copy. */
struct error *storage_save(struct capture *capture, bool held);
