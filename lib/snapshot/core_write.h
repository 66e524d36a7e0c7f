/* Writes a snapshot as an ELF core. Each file and dump must start at offset 0 of its source. */
#pragma once

#include "lib/base/error.h"
#include "lib/base/progress.h"
#include "lib/snapshot/packing.h"
#include "lib/snapshot/snapshot.h"

struct core_writer {
	int fd; /* an empty, seekable file */
	struct progress *progress;
	const struct codec *codec; /* NULL for a plain core */
	struct range front;	   /* kept for the program headers and notes */
	struct range zeros;	   /* a hole that runs of zeros share */
	uint64_t end;
	extent_list ahead; /* places given in advance; those with a source have been written */
};

/* A core takes two steps, so that a stopped target waits only for the first. */

/*
 * Copies the host's memory, which the snapshot then reads from the file. A compressed core leaves
 * that to the second step.
 */
struct error *core_write_memory(struct core_writer *writer, struct snapshot *snapshot);
/* Adds the module files that the snapshot keeps, its dumps, the notes and the headers. */
struct error *core_write_rest(struct core_writer *writer, struct snapshot *snapshot);

/*
 * Before either step, a plain core's memory may be given its place by a `draft` of the snapshot.
 * What lies in `ranges` is copied there from `source`, but for the pages that end up in `missed`.
 */
struct error *core_write_ahead(struct core_writer *writer, const struct snapshot *draft,
			       const struct source *source, const range_list *ranges,
			       range_list *missed);
/* The source to give an extent whose bytes were written ahead, and still hold. */
extern const struct source core_written_ahead;
/* Takes back all that was written. */
struct error *core_write_anew(struct core_writer *writer);
