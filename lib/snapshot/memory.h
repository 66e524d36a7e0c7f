/* What is known of one address space: runs of bytes, runs of zeros, and gaps not captured. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/base/range.h"

#include <sys/types.h>

/* Where bytes come from. A file, process or buffer may be read from several threads at once. */
struct source {
	/* As pread: 0 once the source has ended, -1 where this offset cannot be read. */
	ssize_t (*read)(const struct source *source, void *data, size_t size, uint64_t offset);
	void (*destroy)(struct source *source);
	int fd;	      /* that holds the very same bytes; or -1 */
	bool damaged; /* a read has run into damage */
};

/* Takes over the descriptor. */
struct source *source_from_fd(int fd);
/* Likewise, for a file that no longer changes. It is mapped and closed if descriptors run short. */
struct source *source_from_input(int fd, uint64_t size);
/* Takes over the contents. */
struct source *source_from_buffer(struct buffer *buffer);
struct source *source_from_mapping(void *start, size_t size);
/* Reads as much of the span as it can, and returns how much that was. */
size_t source_read(const struct source *source, void *data, size_t size, uint64_t offset);

struct extent {
	struct range range;
	const struct source *source; /* NULL where the memory is known to be zero */
	uint64_t offset;	     /* of range.start, in the source */
};

/* Sorted, and never overlapping. */
typedef ARRAY(struct extent) extent_list;

/* Returns how many bytes from `address` on were captured, up to `size`. */
size_t memory_read(const extent_list *memory, uint64_t address, void *data, size_t size);
/* Adds the part of `extent` that lies in `range`, if any. */
void memory_add_part(extent_list *memory, const struct extent *extent, struct range range);
/* Likewise for each of the sorted `ranges`. */
void memory_add_parts(extent_list *memory, const struct extent *extent, const range_list *ranges);
/* Sorts the extents, and trims any that overlap an earlier one. */
void memory_sort(extent_list *memory);
/* Takes the sorted `gaps` out. */
void memory_remove(extent_list *memory, const range_list *gaps);
/* How many bytes of the range are known. */
uint64_t memory_known_size(const extent_list *memory, struct range range);
/* How many bytes are stored, which zeros are not. */
uint64_t extents_stored_size(const extent_list *memory);
