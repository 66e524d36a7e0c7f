#include "analyze/output/shorten.h"

#include <ctype.h>

#define DOTS "..."
/* Less than this is not worth hiding. */
#define SHORTEST_DROPPED 12

static bool follows(struct bytes text, size_t at, const char *word)
{
	return at >= strlen(word) && !memcmp(text.data + at - strlen(word), word, strlen(word));
}

static bool is_operator(struct bytes text, size_t at)
{
	return follows(text, at, "operator") || follows(text, at, "operator<") ||
	       follows(text, at, "operator>") || follows(text, at, "-");
}

/* Where the > is that closes a template's <; or `open` if none does. */
static size_t end_of_arguments(struct bytes text, size_t open)
{
	size_t depth = 0;

	for (size_t at = open; at < text.size && text.data[at] != ';' && text.data[at] != '"';
	     at++) {
		if (text.data[at] == '<' && !is_operator(text, at))
			depth++;
		else if (text.data[at] == '>' && !is_operator(text, at) && !--depth)
			return at;
	}
	return open;
}

static size_t last_slash(struct bytes text, size_t first)
{
	size_t last = first;

	for (size_t at = first; at < text.size && text.data[at] != ' '; at++)
		last = text.data[at] == '/' ? at : last;
	return last;
}

void shorten(struct buffer *out, struct bytes text, enum shortening shortening)
{
	bool has_templates = shortening >= DROP_TEMPLATE_ARGUMENTS;
	size_t done = 0;

	for (size_t at = 0; shortening && at < text.size; at++) {
		uint8_t here = text.data[at], before = at ? text.data[at - 1] : ' ';
		size_t start = at, end = at;

		if (here == '<' && has_templates && (isalnum(before) || before == '_') &&
		    !is_operator(text, at)) {
			end = end_of_arguments(text, start++);
			has_templates = end > at;
		} else if ((here == '/' || here == '.' || here == '$') &&
			   shortening >= DROP_FOLDERS && (before == ' ' || before == '(')) {
			end = last_slash(text, at);
		}
		if (end >= start + (here == '<' ? SHORTEST_DROPPED : sizeof(DOTS))) {
			buffer_add(out, text.data + done, start - done);
			buffer_add_text(out, DOTS);
			done = end;
		}
		at = end;
	}
	buffer_add(out, text.data + done, text.size - done);
}
