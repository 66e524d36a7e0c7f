/* The source round a line that a thread is at. */
#pragma once

#include "analyze/world.h"
#include "lib/debuginfo/source.h"

/* `world->sources` holds these by image and name, and again by thread and name. */
struct source_file {
	struct source_text source;
	ARRAY(struct bytes) lines;
};

/* NULL if none of the thread's frames is in that file. */
const struct source_file *actor_source(struct world *world, struct actor *actor, const char *name);
/* Appends numbered lines, with a mark at `line`; nothing if the text lacks that one. */
void source_excerpt(struct buffer *out, const struct source_file *file, uint64_t line,
		    uint64_t context);
