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
};

/* A core takes two steps, so that a stopped target waits only for the first. */

/*
 * Copies the host's memory, which the snapshot then reads from the file. A compressed core leaves
 * that to the second step.
 */
struct error *core_write_memory(struct core_writer *writer, struct snapshot *snapshot);
/* Adds the module files that the snapshot keeps, its dumps, the notes and the headers. */
struct error *core_write_rest(struct core_writer *writer, struct snapshot *snapshot);
