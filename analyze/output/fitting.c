#include "analyze/output/fitting.h"

#include "analyze/output/shorten.h"
#include "lib/base/text.h"

/* Long text that is wrapped narrower than this reads worse than a line for each column. */
#define NARROWEST_WRAP 24
#define NARROWEST_COLUMN 8
#define HANGING "  "

struct fit {
	const struct printed_column *column;
	struct buffer name;
	size_t needs[SHORTENINGS]; /* the width of its widest line */
	enum shortening shortening;
	size_t width;
	bool shown, is_source;
};

struct fitting {
	const struct grid *rows;
	const struct screen *screen;
	ARRAY(struct fit) fits;
	struct grid fitted;
	struct buffer shortened, line;
};

static struct bytes held(const struct buffer *buffer)
{
	return (struct bytes){ buffer->data, buffer->size };
}

static struct bytes text_of(struct fitting *fitting, const struct fit *fit,
			    const struct fragment *fragment, enum shortening shortening)
{
	struct bytes text = { fitting->rows->text.data + fragment->start, fragment->size };

	if (!shortening || fit->column->numeric || fit->column->verbatim || fit->is_source)
		return text;
	fitting->shortened.size = 0;
	shorten(&fitting->shortened, text, shortening);
	return held(&fitting->shortened);
}

static void measure(struct fitting *fitting, bool brief)
{
	size_t index = 0;

	array_each(column, &fitting->rows->columns) {
		struct fit *fit = array_add(&fitting->fits, column, .shown = !brief,
					    .is_source = text_equal(column->name, "source_lines") ||
							 text_starts_with(column->name, "source("));

		text_escape(&fit->name, text_bytes(column->name), "");
	}
	if (!fitting->fits.count)
		return;
	array_each(fragment, &fitting->rows->fragments) {
		struct fit *fit = &fitting->fits.items[index];

		for (enum shortening each = KEEP_WHOLE; each < SHORTENINGS; each++) {
			if (fragment->width <= fit->needs[each])
				continue;

			size_t width = screen_width(text_of(fitting, fit, fragment, each));

			fit->needs[each] = MAX(fit->needs[each], width);
		}
		fit->shown |= !fragment->is_null && fragment->size;
		index += fragment->ends_cell;
		index = index < fitting->fits.count ? index : 0;
	}
}

/* A heading breaks after an underscore. */
static size_t longest_word(struct bytes name)
{
	size_t longest = 1;

	for (size_t at = 0, size = 0; at < name.size; at++) {
		size++;
		longest = MAX(longest, size);
		size = name.data[at] == '_' ? 0 : size;
	}
	return MIN(longest, NARROWEST_WRAP);
}

/* With a `cap`, longer text is wrapped, and headings are. Returns whether the table fits. */
static bool try_widths(struct fitting *fitting, size_t cap)
{
	size_t total = 0;

	array_each(fit, &fitting->fits) {
		size_t needed = fit->needs[fit->shortening];
		size_t heading =
			cap ? longest_word(held(&fit->name)) : screen_width(held(&fit->name));

		fit->width = MAX(heading, cap && !fit->column->numeric ? MIN(needed, cap) : needed);
		total += fit->shown ? fit->width + GRID_GAP : 0;
	}
	return total <= fitting->screen->columns + GRID_GAP;
}

/* Gives each column back as much of its text as there is room for. */
static void restore_text(struct fitting *fitting)
{
	array_each(fit, &fitting->fits) {
		while (fit->shortening) {
			fit->shortening--;
			if (!try_widths(fitting, 0)) {
				fit->shortening++;
				break;
			}
		}
	}
	try_widths(fitting, 0);
}

static bool choose_widths(struct fitting *fitting)
{
	size_t narrowest = NARROWEST_COLUMN;

	array_each(fit, &fitting->fits) {
		fit->shortening = SHORTENINGS - 1;
		narrowest = MAX(narrowest, MIN(fit->needs[fit->shortening] / 2, NARROWEST_WRAP));
	}
	if (try_widths(fitting, 0)) {
		restore_text(fitting);
		return true;
	}
	for (size_t cap = fitting->screen->columns; cap >= narrowest; cap--)
		if (try_widths(fitting, cap))
			return true;
	return false;
}

static void add_line(struct fitting *fitting, struct bytes text, const char *style, bool ends_cell)
{
	struct grid *fitted = &fitting->fitted;
	size_t start = fitted->text.size;

	screen_add_styled(fitting->screen, &fitted->text, style, text);
	array_add(&fitted->fragments, start, fitted->text.size - start, screen_width(text),
		  ends_cell);
}

/* Appends what continues its indentation and a tree's lines. Returns the bytes that those take. */
static size_t continue_margin(struct buffer *out, struct bytes text, bool is_source)
{
	static const char *const strokes[][2] = {
		{ " ", " " }, { "│", "│" }, { "├", "│" }, { "└", " " }, { "─", " " },
	};
	size_t at = 0;

	for (; is_source && at < text.size && strchr("> 0123456789", text.data[at]); at++)
		buffer_add_text(out, " ");
	for (size_t i = 0; i < COUNT_OF(strokes); i++) {
		size_t size = strlen(strokes[i][0]);

		if (size <= text.size - at && !memcmp(text.data + at, strokes[i][0], size)) {
			buffer_add_text(out, strokes[i][1]);
			at += size;
			i = SIZE_MAX;
		}
	}
	return at;
}

/* How much of `text` goes on a line that has room for `most` bytes. */
static size_t break_at(struct bytes text, size_t least, size_t most)
{
	for (size_t at = most; at > least; at--)
		if (text.data[at] == ' ')
			return at;
	for (size_t at = most; at > least; at--)
		if (strchr("_,/:(", text.data[at - 1]))
			return at;
	return most;
}

static void add_wrapped(struct fitting *fitting, const struct fit *fit, struct bytes text,
			const char *style, const struct fragment *place)
{
	struct buffer *line = &fitting->line;
	size_t room = fit->width;
	struct bytes fitting_part = screen_clip(text, &room);

	if (fitting_part.size == text.size)
		return add_line(fitting, text, style, place->ends_cell);
	line->size = 0;

	size_t margin = continue_margin(line, text, fit->is_source);
	bool is_alone =
		place->ends_cell &&
		(!place->start || place == fitting->rows->fragments.items || place[-1].ends_cell);

	buffer_add_text(line, margin || !is_alone ? HANGING : "");
	room = fit->width * 2 / 3;
	line->size = screen_clip(held(line), &room).size;

	size_t indent = line->size, later_room = fit->width - room;

	for (bool first = true; text.size; first = false) {
		size_t size = MAX(fitting_part.size, 1);

		if (size < text.size)
			size = break_at(text, first ? margin : 0, size);
		line->size = indent;
		buffer_add(line, text.data, size);

		struct bytes shown = first ? (struct bytes){ text.data, size } : held(line);

		while (size < text.size && text.data[size] == ' ')
			size++;
		text = (struct bytes){ text.data + size, text.size - size };
		add_line(fitting, shown, style, place->ends_cell && !text.size);
		room = later_room;
		fitting_part = screen_clip(text, &room);
	}
}

static void add_name(struct fitting *fitting, const struct fit *fit, size_t width)
{
	add_wrapped(fitting, &(struct fit){ .width = width }, held(&fit->name), STYLE_BOLD,
		    &(struct fragment){ .ends_cell = true });
}

static const char *style_of(const struct fit *fit, const struct fragment *fragment,
			    struct bytes text)
{
	if (fragment->is_null)
		return STYLE_FAINT;
	if (fit->is_source && text.size && *text.data == '>')
		return STYLE_BOLD;
	return text_equal(fit->column->name, "finding") ? STYLE_ALARM : NULL;
}

/* Returns the next cell. */
static const struct fragment *add_cell(struct fitting *fitting, const struct fit *fit,
				       const struct fragment *next)
{
	do {
		struct bytes text = text_of(fitting, fit, next, fit->shortening);

		if (fit->shown)
			add_wrapped(fitting, fit, text, style_of(fit, next, text), next);
	} while (!next++->ends_cell);
	return next;
}

static bool has_more(const struct fitting *fitting, const struct fragment *next)
{
	return next && next < fitting->rows->fragments.items + fitting->rows->fragments.count;
}

static void lay_out_columns(struct fitting *fitting)
{
	array_each(fit, &fitting->fits) {
		if (!fit->shown)
			continue;
		array_add(&fitting->fitted.columns, .width = fit->width,
			  .numeric = fit->column->numeric);
		add_name(fitting, fit, fit->width);
	}
	for (const struct fragment *next = fitting->rows->fragments.items; has_more(fitting, next);)
		array_each(fit, &fitting->fits)
			next = add_cell(fitting, fit, next);
}

static void lay_out_records(struct fitting *fitting)
{
	size_t names = 1, columns = fitting->screen->columns;

	array_each(fit, &fitting->fits)
		names = fit->shown ? MAX(names, MIN(fit->name.size, columns / 3)) : names;
	array_add(&fitting->fitted.columns, .width = names);
	array_add(&fitting->fitted.columns, .width = columns - names - GRID_GAP);
	array_each(fit, &fitting->fits) {
		fit->width = columns - names - GRID_GAP;
		while (fit->shortening && fit->needs[fit->shortening - 1] <= fit->width)
			fit->shortening--;
		if (!fitting->rows->fragments.count) {
			add_name(fitting, fit, names);
			add_line(fitting, text_bytes(""), NULL, true);
		}
	}
	for (const struct fragment *next = fitting->rows->fragments.items;
	     has_more(fitting, next);) {
		array_each(fit, &fitting->fits) {
			if (fit->shown)
				add_name(fitting, fit, names);
			next = add_cell(fitting, fit, next);
		}
		for (int i = 0; i < 2 && has_more(fitting, next); i++)
			add_line(fitting, text_bytes(""), NULL, true);
	}
}

void fitting_print(const struct grid *rows, const struct screen *screen, bool brief,
		   struct buffer *out)
{
	struct fitting fitting = { rows, screen };

	measure(&fitting, brief);

	bool in_columns = choose_widths(&fitting);

	(in_columns ? lay_out_columns : lay_out_records)(&fitting);
	grid_print(&fitting.fitted, in_columns, screen, out);
	array_each(fit, &fitting.fits)
		buffer_free(&fit->name);
	array_free(&fitting.fits);
	grid_free(&fitting.fitted);
	buffer_free(&fitting.shortened);
	buffer_free(&fitting.line);
}
