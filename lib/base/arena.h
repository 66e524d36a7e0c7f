/* Many small allocations that are freed together. A zeroed arena is empty. */
#pragma once

#include "lib/base/array.h"

struct arena {
	ARRAY(void *) blocks;
	char *next;
	size_t left;
};

void *arena_alloc(struct arena *arena, uint64_t size); /* zeroed */
/* The copy is followed by a NUL, so it serves as text too. */
void *arena_copy(struct arena *arena, const void *data, size_t size);
const char *arena_text(struct arena *arena, const char *text); /* NULL passes through */
const char *arena_format(struct arena *arena, const char *format, ...) PRINTF_LIKE(2);
/* Takes over memory from malloc. */
void *arena_adopt(struct arena *arena, void *memory);
/* Frees everything, but keeps one block for what comes next. */
void arena_reset(struct arena *arena);
void arena_free(struct arena *arena);
