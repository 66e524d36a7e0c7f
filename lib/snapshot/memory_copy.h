/* Copies memory into a file on several threads. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/progress.h"
#include "lib/snapshot/snapshot.h"

/* Where `extent` goes in a file. Placements are in file order; what lies between is zeros. */
struct placement {
	struct range in_file;
	struct extent
		extent; /* its range is empty if it is not memory, and then must be readable */
};

typedef ARRAY(struct placement) placement_list;

/*
 * Pages that cannot be read are listed in `unreadable`, in address order; their place in the file
 * holds nothing of meaning. A source that ends early is an error.
 */
struct error *memory_copy(const placement_list *placements, int fd, struct progress *progress,
			  range_list *unreadable);

/* Reads a span of that file, and adds to `unreadable`. */
struct error *placements_read(const placement_list *placements, struct range span, uint8_t *data,
			      range_list *unreadable);

/* Takes those pages out of the host's memory, and records the loss. */
void snapshot_drop_unreadable(struct snapshot *snapshot, extent_list *memory,
			      const range_list *unreadable);

/* Copies `memory` to the empty file `fd`, which it takes over, and points `memory` at the copy. */
struct error *memory_stash(struct snapshot *snapshot, extent_list *memory, int fd,
			   struct progress *progress);
