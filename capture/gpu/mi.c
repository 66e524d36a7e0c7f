#include "capture/gpu/mi.h"

#include "lib/base/text.h"

#include <errno.h>

#define DEEPEST 64
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define WORD DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-"

struct parser {
	const char *line, *next;
	struct arena *arena;
};

static struct error *expected(const struct parser *parser, const char *what)
{
	return error_new("malformed MI at byte %td: expected %s before '%.20s'",
			 parser->next - parser->line, what, parser->next);
}

static bool accept(struct parser *parser, char wanted)
{
	bool found = *parser->next == wanted;

	parser->next += found;
	return found;
}

static const char *take_word(struct parser *parser)
{
	size_t length = strspn(parser->next, WORD);

	parser->next += length;
	return length ? arena_copy(parser->arena, parser->next - length, length) : NULL;
}

static char take_escape(struct parser *parser)
{
	static const char letters[] = "abefnrtv", meanings[] = "\a\b\033\f\n\r\t\v";
	const char *letter = strchr(letters, *parser->next);
	int code = 0, digits = 0;

	for (; digits < 3 && *parser->next >= '0' && *parser->next <= '7'; digits++)
		code = code * 8 + *parser->next++ - '0';
	if (digits)
		return (char)code;
	parser->next++;
	return (char)(letter ? meanings[letter - letters] : parser->next[-1]);
}

static struct error *parse_text(struct parser *parser, struct mi_value *value)
{
	const char *end = parser->next;

	for (; *end != '"'; end++) {
		end += *end == '\\';
		if (!*end) {
			parser->next = end;
			return expected(parser, "a closing quote");
		}
	}

	char *text = arena_alloc(parser->arena, (size_t)(end - parser->next) + 1);

	while (parser->next < end)
		text[value->size++] =
			(char)(accept(parser, '\\') ? take_escape(parser) : *parser->next++);
	parser->next++;
	value->kind = MI_TEXT;
	value->text = text;
	return NULL;
}

static struct error *parse_items(struct parser *parser, struct mi_value *parent, int depth);

static struct error *parse_value(struct parser *parser, struct mi_value *value, int depth)
{
	if (accept(parser, '"'))
		return parse_text(parser, value);
	if (depth > DEEPEST)
		return expected(parser, "less nesting");
	if (!accept(parser, '{') && !accept(parser, '['))
		return expected(parser, "a value");
	value->kind = parser->next[-1] == '{' ? MI_TUPLE : MI_LIST;

	char closing = value->kind == MI_TUPLE ? '}' : ']';

	if (accept(parser, closing))
		return NULL;
	TRY(parse_items(parser, value, depth + 1));
	return accept(parser, closing) ? NULL : expected(parser, "a comma or a closing bracket");
}

/* The grammar wants a name on each item of a tuple, but gdb leaves some out. */
static struct error *parse_items(struct parser *parser, struct mi_value *parent, int depth)
{
	const struct mi_value **link = &parent->first;

	do {
		struct mi_value *item = arena_alloc(parser->arena, sizeof(*item));

		item->name = take_word(parser);
		if (item->name && !accept(parser, '='))
			return expected(parser, "=");
		TRY(parse_value(parser, item, depth));
		*link = item;
		link = &item->next;
		parent->size++;
	} while (accept(parser, ','));
	return NULL;
}

struct error *mi_parse(const char *line, struct arena *arena, struct mi_record *ret)
{
	struct parser parser = { line, line + strspn(line, DIGITS), arena };
	struct mi_record record = { *parser.next, .value.kind = MI_TUPLE };

	if (parser.next > line)
		record.token = known(strtoull(line, NULL, 10));
	if (record.type && strchr("~@&", record.type) && parser.next[1] == '"') {
		parser.next += 2;
		TRY(parse_text(&parser, &record.value));
	} else if (record.type && strchr("^*+=", record.type) && strspn(++parser.next, WORD)) {
		record.class = take_word(&parser);
		if (accept(&parser, ','))
			TRY(parse_items(&parser, &record.value, 1));
	} else {
		*ret = (struct mi_record){ .value.kind = MI_TUPLE };
		return NULL;
	}
	if (*parser.next)
		return expected(&parser, "the end of the line");
	*ret = record;
	return NULL;
}

void mi_quote(struct buffer *out, const char *text)
{
	buffer_add_text(out, "\"");
	for (; *text; text++)
		if (*text == '"' || *text == '\\')
			buffer_format(out, "\\%c", *text);
		else if ((unsigned char)*text < ' ')
			buffer_format(out, "\\%03o", *text);
		else
			buffer_add(out, text, 1);
	buffer_add_text(out, "\"");
}

const struct mi_value *mi_field(const struct mi_value *value, const char *name)
{
	mi_each(item, value)
		if (text_equal(item->name, name))
			return item;
	return NULL;
}

const char *mi_text(const struct mi_value *value, const char *name)
{
	const struct mi_value *field = mi_field(value, name);

	return field ? field->text : NULL;
}

struct maybe mi_number(const struct mi_value *value, const char *name)
{
	const char *text = mi_text(value, name) ?: "";
	bool hex = text_starts_with(text, "0x");
	const char *digits = hex ? strchr(text, 'x') + 1 : text;

	if (!*digits || digits[strspn(digits, hex ? HEX_DIGITS : DIGITS)])
		return (struct maybe){ 0 };
	errno = 0;

	uint64_t number = strtoull(digits, NULL, hex ? 16 : 10);

	return errno ? (struct maybe){ 0 } : known(number);
}
