/* The files behind a process's mappings, which may be deleted or lie in another mount namespace. */
#pragma once

#include "capture/linux/regions.h"
#include "capture/linux/target.h"

/* Opens the very file that is mapped, whatever its path names now. -1 if that is not possible. */
int mapped_file_open(const struct target *target, const struct snapshot *snapshot,
		     const struct region *region, uint64_t *size);

/*
 * Keeps the modules' files, `all` or those that will be gone, and a checksum where one has no id.
 * Given `runtimes`, it also keeps each OpenMP runtime, and lists where their modules start.
 */
void mapped_files_keep(const struct target *target, const struct regions *regions,
		       struct snapshot *snapshot, bool all, address_list *runtimes);
