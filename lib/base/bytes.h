/* Reading and writing binary data of either byte order without overruns. */
#pragma once

#include "lib/base/alloc.h"

#include <string.h>

struct bytes {
	const uint8_t *data;
	size_t size;
};

/* Initialises one from a string literal, which may hold NULs. */
#define LITERAL_BYTES(text)                                                                        \
	{                                                                                          \
		(const uint8_t *)(text), sizeof(text) - 1                                          \
	}

struct encoding {
	uint8_t word_size;
	bool big_endian;
};

bool bytes_equal(struct bytes a, struct bytes b);
char *bytes_to_hex(struct bytes bytes);
/* False unless the text is exactly that many bytes, in lower-case digits. */
bool bytes_from_hex(struct bytes text, uint8_t *data, size_t size);
uint64_t bytes_to_number(const uint8_t *data, size_t size, bool big_endian);

static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
	return bits && bits < 64 ? (int64_t)(value << (64 - bits)) >> (64 - bits) : (int64_t)value;
}

static inline uint64_t low_bits(uint64_t value, unsigned bits)
{
	return bits < 64 ? value & ((UINT64_C(1) << bits) - 1) : value;
}

/* A read past the end yields zeros and sets `overrun` for good, so one check serves many reads. */
struct cursor {
	struct bytes left;
	struct encoding encoding;
	bool overrun;
};

struct bytes cursor_take(struct cursor *cursor, uint64_t size);
uint64_t cursor_number(struct cursor *cursor, size_t size);
uint64_t cursor_word(struct cursor *cursor);
uint64_t cursor_leb128(struct cursor *cursor, bool is_signed);
const char *cursor_text(struct cursor *cursor); /* NUL-terminated; NULL on overrun */

/* A zeroed buffer is empty. One that is `measuring` counts bytes and stores none. */
struct buffer {
	uint8_t *data;
	size_t size, capacity;
	struct encoding encoding;
	bool measuring;
};

void buffer_grow(struct buffer *buffer, size_t size);

/* Makes room for `size` more bytes and returns where they go. The caller advances the size. */
static inline uint8_t *buffer_room(struct buffer *buffer, size_t size)
{
	if (!buffer->data || size > buffer->capacity - buffer->size)
		buffer_grow(buffer, size);
	return buffer->data + buffer->size;
}

/* NULL adds zeros. */
static inline void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	if (!buffer->measuring && data)
		memcpy(buffer_room(buffer, size), data, size);
	else if (!buffer->measuring)
		memset(buffer_room(buffer, size), 0, size);
	buffer->size += size;
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_add_number(struct buffer *buffer, uint64_t value, size_t size);
void buffer_add_word(struct buffer *buffer, uint64_t value);
void buffer_set_number(struct buffer *buffer, size_t at, uint64_t value, size_t size);

void buffer_format(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_align(struct buffer *buffer, size_t unit);
char *buffer_text(struct buffer *buffer); /* the contents, with a NUL after them */
void buffer_free(struct buffer *buffer);

#define AUTO_BUFFER CLEANUP(buffer_free) struct buffer
