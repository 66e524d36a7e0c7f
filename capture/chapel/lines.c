#include "capture/chapel/lines.h"

#include "lib/base/text.h"

#define PADDING 64

static void fill(struct chapel_lines *lines, uint64_t offset)
{
	const struct dump *dump = lines->dump;

	lines->capacity = MAX(lines->capacity, CHAPEL_LONGEST_LINE);
	if (!lines->window)
		lines->window = must_resize(NULL, lines->capacity + PADDING, 1);

	size_t got = source_read(dump->source, lines->window,
				 to_size(MIN(lines->capacity, dump->size - offset)),
				 dump->offset + offset);

	memset(lines->window + got, 0, PADDING);
	lines->held = (struct range){ offset, offset + got };
}

static uint8_t *held_at(const struct chapel_lines *lines, uint64_t offset)
{
	return lines->window + (offset - lines->held.start);
}

static const uint8_t *find_end(const struct chapel_lines *lines, uint64_t offset)
{
	return range_has(lines->held, offset)
		       ? memchr(held_at(lines, offset), '\n',
				to_size(MIN(lines->held.end - offset, CHAPEL_LONGEST_LINE)))
		       : NULL;
}

/* For a line that the window does not hold whole. */
static bool fetch(struct chapel_lines *lines, struct bytes *ret)
{
	static const uint8_t too_long[2 * PADDING] = "(a line of over 16 KiB)";
	const uint8_t *end;
	uint64_t from = lines->start;

	for (;; from += CHAPEL_LONGEST_LINE) {
		fill(lines, from);
		end = find_end(lines, from);
		if (end)
			break;
		if (range_size(lines->held) < CHAPEL_LONGEST_LINE) {
			lines->unreadable = lines->held.end < lines->dump->size;
			lines->torn = !lines->unreadable;
			return false;
		}
	}
	lines->next = from + (size_t)(end - lines->window) + 1;
	*ret = from == lines->start ? (struct bytes){ lines->window, (size_t)(end - lines->window) }
				    : (struct bytes){ too_long, strlen((const char *)too_long) };
	return true;
}

bool chapel_lines_next(struct chapel_lines *lines, struct bytes *ret)
{
	while (lines->next < lines->dump->size) {
		const uint8_t *end = find_end(lines, lines->next);

		lines->start = lines->next;
		if (end) {
			ret->data = held_at(lines, lines->start);
			ret->size = (size_t)(end - ret->data);
			lines->next += ret->size + 1;
		} else if (!fetch(lines, ret)) {
			break;
		}
		if (!lines->start)
			*ret = text_without_mark(*ret);
		while (ret->size &&
		       (ret->data[ret->size - 1] == ' ' || ret->data[ret->size - 1] == '\r'))
			ret->size--;
		if (ret->size)
			return true;
	}
	return false;
}

void chapel_lines_free(struct chapel_lines *lines)
{
	free(lines->window);
	lines->window = NULL;
	lines->held = (struct range){ 0 };
}
