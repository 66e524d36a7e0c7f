#include "lib/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#define LAST_CODE_POINT 0x10ffff

void text_init(void)
{
	setlocale(LC_CTYPE, TEXT_LOCALE);
}

static bool is_plain(uint8_t byte)
{
	return byte >= ' ' && byte < 0x7f;
}

/* These have no width, yet reorder the text that follows them. */
static bool is_direction_override(wchar_t character)
{
	return (character >= 0x202a && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069);
}

size_t text_escape(struct buffer *out, struct bytes text, const char *keep)
{
	size_t columns = 0;

	for (size_t at = 0, size; at < text.size; at += size) {
		const uint8_t *next = text.data + at;

		for (size = 0; at + size < text.size && is_plain(next[size]);)
			size++;

		int width = (int)size;

		if (!size && *next && strchr(keep, *next)) {
			size = 1;
			width = 1;
		} else if (!size) {
			wchar_t wide = 0;

			size = mbrtowc(&wide, (const char *)next, text.size - at,
				       &(mbstate_t){ 0 });
			width = wide && !is_direction_override(wide) ? wcwidth(wide) : -1;
		}
		if (width < 0) {
			buffer_format(out, "\\x%02x", *next);
			size = 1;
			width = 4;
		} else {
			buffer_add(out, next, size);
		}
		columns += (size_t)width;
	}
	return columns;
}

bool text_escape_start(struct buffer *out, const char *text, size_t longest, const char *keep)
{
	size_t size = strnlen(text, longest);

	while (size && (text[size] & 0xc0) == 0x80) /* the middle of a character */
		size--;
	text_escape(out, (struct bytes){ (const uint8_t *)text, size }, keep);
	return !text[size];
}

void text_json(struct buffer *out, struct bytes text)
{
	buffer_add_text(out, "\"");
	for (size_t at = 0, size; at < text.size; at += size) {
		const uint8_t *next = text.data + at;
		wchar_t wide = 0;

		for (size = 0; at + size < text.size && is_plain(next[size]) && next[size] != '"' &&
			       next[size] != '\\';)
			size++;
		if (size) {
			buffer_add(out, next, size);
			continue;
		}
		size = *next ? mbrtowc(&wide, (const char *)next, text.size - at, &(mbstate_t){ 0 })
			     : 1;
		if (size > text.size || wide > LAST_CODE_POINT) {
			buffer_format(out, "\\\\x%02x", *next);
			size = 1;
		} else if (wide == '"' || wide == '\\' || wide == '\n') {
			buffer_format(out, "\\%c", wide == '\n' ? 'n' : *next);
		} else if (wide < 0xa0 || is_direction_override(wide)) {
			buffer_format(out, "\\u%04x", (unsigned)wide);
		} else {
			buffer_add(out, next, size);
		}
	}
	buffer_add_text(out, "\"");
}

const char *text_from_real(char text[REAL_TEXT_SIZE], double value, bool single)
{
	for (int digits = single ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		snprintf(text, REAL_TEXT_SIZE, "%.*g", digits, value);
		if ((single ? strtof(text, NULL) : strtod(text, NULL)) == value)
			break;
	}
	return text;
}

/* In one write, since several nodes may share the stream. */
REPLACEABLE void text_notice_line(const char *line)
{
	fprintf(stderr, "%s: %s\n", program_invocation_short_name, line);
}

void text_notice(const char *format, ...)
{
	AUTO_BUFFER escaped = { 0 };
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *message = must_vformat(format, arguments);
	va_end(arguments);
	text_escape(&escaped, text_bytes(message), "");
	text_notice_line(buffer_text(&escaped));
}

struct bytes text_bytes(const char *text)
{
	return (struct bytes){ (const uint8_t *)text, text ? strlen(text) : 0 };
}

bool text_starts_with(const char *text, const char *prefix)
{
	return text && !strncmp(text, prefix, strlen(prefix));
}

bool text_ends_with(const char *text, const char *suffix)
{
	return text && strlen(text) >= strlen(suffix) &&
	       !strcmp(text + strlen(text) - strlen(suffix), suffix);
}

bool text_equal(const char *a, const char *b)
{
	return a == b || (a && b && !strcmp(a, b));
}

bool text_is_among(const char *text, const char *const *list)
{
	while (*list && !text_equal(*list, text))
		list++;
	return *list;
}

bool text_starts_with_any(const char *text, const char *const *list)
{
	while (*list && !text_starts_with(text, *list))
		list++;
	return *list;
}

bool text_to_int(const char *text, int *ret)
{
	char *end;
	long long value = strtoll(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || value > INT_MAX)
		return false;
	*ret = (int)value;
	return true;
}

struct bytes text_without_mark(struct bytes text)
{
	static const struct bytes mark = LITERAL_BYTES("\xef\xbb\xbf");

	return text.size >= mark.size && !memcmp(text.data, mark.data, mark.size)
		       ? (struct bytes){ text.data + mark.size, text.size - mark.size }
		       : text;
}

struct bytes text_take_line(struct bytes *text)
{
	const uint8_t *end = text->size ? memchr(text->data, '\n', text->size) : NULL;
	struct bytes line = { text->data, end ? (size_t)(end - text->data) : text->size };

	*text = end ? (struct bytes){ end + 1, text->size - line.size - 1 } : (struct bytes){ 0 };
	return line;
}
