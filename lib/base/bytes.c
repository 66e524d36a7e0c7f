#include "lib/base/bytes.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>

bool bytes_equal(struct bytes a, struct bytes b)
{
	return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

char *bytes_to_hex(struct bytes bytes)
{
	static const char digits[] = "0123456789abcdef";
	char *hex = must_alloc(bytes.size + 1, 2);

	for (size_t i = 0; i < bytes.size; i++) {
		hex[2 * i] = digits[bytes.data[i] >> 4];
		hex[2 * i + 1] = digits[bytes.data[i] & 15];
	}
	return hex;
}

static int hex_digit(uint8_t character)
{
	return character >= '0' && character <= '9'   ? character - '0'
	       : character >= 'a' && character <= 'f' ? character - 'a' + 10
						      : -1;
}

bool bytes_from_hex(struct bytes text, uint8_t *data, size_t size)
{
	for (size_t i = 0; i < size && text.size == 2 * size; i++) {
		int high = hex_digit(text.data[2 * i]), low = hex_digit(text.data[2 * i + 1]);

		if (high < 0 || low < 0)
			return false;
		data[i] = (uint8_t)(high << 4 | low);
	}
	return text.size == 2 * size;
}

uint64_t bytes_to_number(const uint8_t *data, size_t size, bool big_endian)
{
	uint64_t wide = 0;
	uint32_t narrow;

	if (size == sizeof(wide)) {
		memcpy(&wide, data, size);
		return big_endian ? be64toh(wide) : le64toh(wide);
	}
	if (size == sizeof(narrow)) {
		memcpy(&narrow, data, size);
		return big_endian ? be32toh(narrow) : le32toh(narrow);
	}
	for (size_t i = 0; i < size; i++)
		wide = wide << 8 | data[big_endian ? i : size - 1 - i];
	return wide;
}

struct bytes cursor_take(struct cursor *cursor, uint64_t size)
{
	struct bytes taken = { cursor->left.data, to_size(size) };

	if (size > cursor->left.size) {
		cursor->overrun = true;
		cursor->left.size = 0;
		return (struct bytes){ 0 };
	}
	if (size)
		cursor->left = (struct bytes){ taken.data + size, cursor->left.size - taken.size };
	return taken;
}

uint64_t cursor_number(struct cursor *cursor, size_t size)
{
	struct bytes taken = cursor_take(cursor, size);

	return bytes_to_number(taken.data, taken.size, cursor->encoding.big_endian);
}

uint64_t cursor_word(struct cursor *cursor)
{
	return cursor_number(cursor, cursor->encoding.word_size);
}

uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0, byte;
	unsigned bits = 0;

	do {
		byte = cursor_number(cursor, 1);
		if (bits < 64) {
			value |= (byte & 0x7f) << bits;
			bits += 7;
		}
	} while (byte & 0x80);
	return is_signed ? (uint64_t)sign_extend(value, bits) : value;
}

const char *cursor_text(struct cursor *cursor)
{
	struct bytes left = cursor->left;
	size_t length = left.size ? strnlen((const char *)left.data, left.size) : 0;

	return (const char *)cursor_take(cursor, length + 1).data;
}

void buffer_grow(struct buffer *buffer, size_t size)
{
	buffer->capacity =
		MAX(to_size((uint64_t)buffer->size + size), MAX(buffer->capacity * 2, 64));
	buffer->data = must_resize(buffer->data, buffer->capacity, 1);
}

void buffer_set_number(struct buffer *buffer, size_t at, uint64_t value, size_t size)
{
	if (buffer->measuring)
		return;
	for (size_t i = 0; i < size; i++, value >>= 8)
		buffer->data[at + (buffer->encoding.big_endian ? size - 1 - i : i)] =
			(uint8_t)value;
}

void buffer_add_number(struct buffer *buffer, uint64_t value, size_t size)
{
	buffer_add(buffer, NULL, size);
	buffer_set_number(buffer, buffer->size - size, value, size);
}

void buffer_add_word(struct buffer *buffer, uint64_t value)
{
	buffer_add_number(buffer, value, buffer->encoding.word_size);
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = must_vformat(format, arguments);
	va_end(arguments);
	buffer_add_text(buffer, text);
}

void buffer_align(struct buffer *buffer, size_t unit)
{
	buffer_add(buffer, NULL, to_size(round_up(buffer->size, unit) - buffer->size));
}

char *buffer_text(struct buffer *buffer)
{
	*buffer_room(buffer, 1) = '\0';
	return (char *)buffer->data;
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	buffer->data = NULL;
	buffer->size = buffer->capacity = 0;
}
