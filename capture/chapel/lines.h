/*
 * The lines of a log, read through a window. Nothing is mapped, since the next run cuts the file
 * short. A line has lost the white space at its end, and 64 bytes from there on may be read.
 */
#pragma once

#include "lib/snapshot/snapshot.h"

/* Chapel's own buffer for a record has 2 KiB. */
#define CHAPEL_LONGEST_LINE (16 * KIB)
#define CHAPEL_LONG_WINDOW (256 * KIB)

/* Set `dump`, and `capacity` if lines are read one after another. */
struct chapel_lines {
	const struct dump *dump;
	size_t capacity;
	uint8_t *window;
	struct range held;     /* offsets in the log, as the rest are */
	uint64_t start, next;  /* of the last line, and of the one to come */
	bool torn, unreadable; /* why it ended before the log's size */
};

/* Skips blank lines. One that is too long comes back as a remark that says so. */
bool chapel_lines_next(struct chapel_lines *lines, struct bytes *ret);
void chapel_lines_free(struct chapel_lines *lines);

#define AUTO_LINES CLEANUP(chapel_lines_free) struct chapel_lines
