#include "lib/base/arena.h"

#include <string.h>

#define BLOCK_SIZE (32 * KIB)

void *arena_adopt(struct arena *arena, void *memory)
{
	array_add(&arena->blocks, memory);
	return memory;
}

void *arena_alloc(struct arena *arena, uint64_t size)
{
	if (size > BLOCK_SIZE / 4)
		return arena_adopt(arena, must_alloc(size, 1));
	size = round_up(MAX(size, 1), _Alignof(max_align_t));
	if (size > arena->left) {
		arena->next = arena_adopt(arena, must_alloc(BLOCK_SIZE, 1));
		arena->left = BLOCK_SIZE;
	}
	arena->next += size;
	arena->left -= to_size(size);
	return arena->next - size;
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
	void *copy = arena_alloc(arena, (uint64_t)size + 1);

	return size ? memcpy(copy, data, size) : copy;
}

const char *arena_text(struct arena *arena, const char *text)
{
	return text ? arena_copy(arena, text, strlen(text)) : NULL;
}

const char *arena_format(struct arena *arena, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = must_vformat(format, arguments);
	va_end(arguments);
	return arena_adopt(arena, text);
}

void arena_free(struct arena *arena)
{
	array_each(block, &arena->blocks)
		free(*block);
	array_free(&arena->blocks);
	*arena = (struct arena){ 0 };
}

void arena_reset(struct arena *arena)
{
	if (arena->blocks.count != 1 || !arena->next) {
		arena_free(arena);
		return;
	}
	arena->next = memset(arena->blocks.items[0], 0, BLOCK_SIZE - arena->left);
	arena->left = BLOCK_SIZE;
}
