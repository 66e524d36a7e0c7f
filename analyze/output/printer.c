#include "analyze/output/printer.h"

#include "analyze/output/fitting.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"
#include "schema/schema.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <string.h>

#define FLUSH_SIZE (64 * KIB)
#define ROWS_FOR_WIDTHS 1000
#define HELD_LIMIT (16 * MIB)
/* One long value does not widen its column for every row. */
#define WIDEST_COLUMN 120
/* For the line above what is repeated, and the prompt. */
#define SPARE_ROWS 3

const char *const format_names[FORMATS] = {
	[FORMAT_TABLE] = "table", [FORMAT_CSV] = "csv", [FORMAT_JSON] = "json"
};

struct error *format_parse(const char *name, enum format *ret)
{
	struct spelling spelling = { name };
	int format = spelling_choose(&spelling, format_names, FORMATS);

	if (format < 0)
		return error_new("it takes table, csv or json, not '%s'%s", name, spelling.advice);
	*ret = (enum format)format;
	return NULL;
}

/* Keeps the first results that fit the screen; if they leave it half empty, part of the next. */
static void note_top(struct printer *printer)
{
	struct bytes rest = { printer->out.data, printer->out.size };
	size_t room = printer->screen.rows - SPARE_ROWS, before = to_size(printer->lines),
	       fitting = 0;

	while (rest.size) {
		text_take_line(&rest);
		fitting = ++printer->lines < room ? printer->out.size - rest.size : fitting;
	}
	if (printer->lines <= room) {
		buffer_add(&printer->top, printer->out.data, printer->out.size);
	} else if (before <= room / 2) {
		buffer_add(&printer->top, printer->out.data, fitting);
		buffer_add_text(&printer->top, "...\n");
	}
}

REPLACEABLE int printer_write_out(const struct buffer *text)
{
	int failure = !fwrite(text->data, text->size, 1, stdout) || fflush(stdout) ? errno : 0;

	/* A closed pipe ends us quietly, even if whoever started us ignores the signal. */
	if (failure == EPIPE && signal(SIGPIPE, SIG_DFL) != SIG_ERR)
		raise(SIGPIPE);
	return failure;
}

static void flush(struct printer *printer)
{
	if (printer->repeats_top && printer->screen.rows)
		note_top(printer);
	if (printer->into)
		buffer_add(printer->into, printer->out.data, printer->out.size);
	else if (printer->out.size)
		printer->failure = printer_write_out(&printer->out) ?: printer->failure;
	printer->out.size = 0;
}

static bool prints_as_hex(const struct printer *printer, const struct printed_column *column,
			  struct cell cell)
{
	return cell.type == SQLITE_INTEGER &&
	       (column->hex == HEX_ALWAYS ||
		(column->hex == HEX_IF_POINTER &&
		 map_get(&printer->world->pointers, (uint64_t)cell.integer)));
}

/* printf would take a third of the time of a large result. */
static void add_digits(struct buffer *out, const char *prefix, uint64_t number, unsigned base)
{
	char digits[20], *first = digits + sizeof(digits);

	do
		*--first = "0123456789abcdef"[base == 16 ? number % 16 : number % 10];
	while ((number = base == 16 ? number / 16 : number / 10));
	buffer_add_text(out, prefix);
	buffer_add(out, first, (size_t)(digits + sizeof(digits) - first));
}

/* For every type but text and NULL. */
static void add_plain(struct buffer *out, struct cell cell, bool hex)
{
	char digits[REAL_TEXT_SIZE];

	if (hex) {
		add_digits(out, "0x", (uint64_t)cell.integer, 16);
	} else if (cell.type == SQLITE_INTEGER) {
		add_digits(out, cell.integer < 0 ? "-" : "",
			   cell.integer < 0 ? -(uint64_t)cell.integer : (uint64_t)cell.integer, 10);
	} else if (cell.type == SQLITE_FLOAT) {
		buffer_add_text(out, text_from_real(digits, cell.real, false));
		buffer_add_text(out, strpbrk(digits, ".en") ? "" : ".0");
	} else {
		AUTO_FREE char *bytes = bytes_to_hex(cell.bytes);

		buffer_add_text(out, bytes);
	}
}

static void add_json(struct buffer *out, struct cell cell, bool hex)
{
	bool quoted = hex || cell.type == SQLITE_BLOB ||
		      (cell.type == SQLITE_FLOAT && !isfinite(cell.real));

	if (cell.type == SQLITE_TEXT) {
		text_json(out, cell.bytes);
	} else if (!cell.type) {
		buffer_add_text(out, "null");
	} else {
		buffer_add(out, "\"", quoted);
		add_plain(out, cell, hex);
		buffer_add(out, "\"", quoted);
	}
}

static bool has_any(struct bytes text, const char *characters)
{
	for (; *characters; characters++)
		if (memchr(text.data, *characters, text.size))
			return true;
	return false;
}

/* A spreadsheet runs text that starts like a formula; an apostrophe before it prevents that. */
static void add_csv_text(struct buffer *out, struct bytes text)
{
	bool quoted = !text.size || has_any(text, "\",;\n\t");
	size_t blank = 0;

	while (blank < text.size && has_any((struct bytes){ text.data + blank, 1 }, " \t\n"))
		blank++;
	buffer_add(out, "\"", quoted);
	buffer_add(out, "'",
		   blank < text.size && has_any((struct bytes){ text.data + blank, 1 }, "=+-@"));
	while (text.size) {
		const uint8_t *quote = quoted ? memchr(text.data, '"', text.size) : NULL;
		size_t size = quote ? (size_t)(quote + 1 - text.data) : text.size;

		text_escape(out, (struct bytes){ text.data, size }, "\n\t");
		buffer_add(out, "\"", quote != NULL);
		text = (struct bytes){ text.data + size, text.size - size };
	}
	buffer_add(out, "\"", quoted);
}

static struct fragment *hold_fragment(struct printer *printer, struct printed_column *column,
				      size_t start, size_t width, bool last)
{
	column->width = MAX(column->width, MIN(width, WIDEST_COLUMN));
	return array_add(&printer->grid.fragments, start, printer->grid.text.size - start, width,
			 last);
}

static void hold_cell(struct printer *printer, struct printed_column *column, struct cell cell,
		      bool hex)
{
	size_t start = printer->grid.text.size;

	if (cell.type && cell.type != SQLITE_TEXT) {
		add_plain(&printer->grid.text, cell, hex);
		hold_fragment(printer, column, start, printer->grid.text.size - start, true);
		return;
	}
	for (struct bytes rest = cell.type ? cell.bytes : text_bytes("NULL");;
	     start = printer->grid.text.size) {
		const uint8_t *newline = memchr(rest.data, '\n', rest.size);
		size_t size = newline ? (size_t)(newline - rest.data) : rest.size;

		hold_fragment(
			printer, column, start,
			text_escape(&printer->grid.text, (struct bytes){ rest.data, size }, ""),
			!newline)
			->is_null = !cell.type;
		if (!newline)
			return;
		rest = (struct bytes){ newline + 1, rest.size - size - 1 };
	}
}

static bool fits_screen(const struct printer *printer)
{
	return printer->format == FORMAT_TABLE && printer->screen.columns;
}

/* On a screen, each batch of rows is fitted by itself, and has its own heading. */
static void print_held(struct printer *printer)
{
	struct grid *grid = &printer->grid;

	if (fits_screen(printer)) {
		fitting_print(grid, &printer->screen, printer->brief, &printer->out);
	} else {
		grid_print(grid, !printer->heading_printed, &printer->screen, &printer->out);
		printer->heading_printed = true;
	}
	grid->fragments.count = grid->text.size = 0;
}

static void add_cell(struct printer *printer, struct printed_column *column, struct cell cell)
{
	struct buffer *out = &printer->out;
	bool hex = prints_as_hex(printer, column, cell),
	     first = column == printer->grid.columns.items;

	if (printer->format == FORMAT_TABLE) {
		hold_cell(printer, column, cell, hex);
	} else if (printer->format == FORMAT_JSON) {
		buffer_add_text(out, !first ? "," : printer->objects++ ? ",\n{" : "[\n{");
		text_json(out, text_bytes(column->name));
		buffer_add_text(out, ":");
		add_json(out, cell, hex);
	} else {
		buffer_add(out, ",", !first);
		if (cell.type == SQLITE_TEXT)
			add_csv_text(out, cell.bytes);
		else if (cell.type)
			add_plain(out, cell, hex);
	}
	if (column == array_last(&printer->grid.columns) && printer->format != FORMAT_TABLE)
		buffer_add_text(out, printer->format == FORMAT_JSON ? "}" : "\n");
}

static void add_heading(struct printer *printer)
{
	if (printer->format == FORMAT_JSON)
		return;
	buffer_add(&printer->out, "\n", printer->results++ > 0);
	if (fits_screen(printer) || printer->without_heading)
		return;
	array_each(column, &printer->grid.columns)
		add_cell(printer, column, cell_text(column->name));
}

/* An object cannot hold one key twice, as "select *" over a join would have it. */
static const char *unique_name(const struct printer *printer, const char *name)
{
	const char *unique = must_copy(name);

	for (size_t i = 0, copy = 1;
	     printer->format == FORMAT_JSON && i < printer->grid.columns.count; i++) {
		if (text_equal(printer->grid.columns.items[i].name, unique)) {
			free((void *)unique);
			unique = must_format("%s:%zu", name, copy++);
			i = SIZE_MAX;
		}
	}
	return unique;
}

void printer_begin(struct printer *printer, sqlite3_stmt *statement)
{
	for (int i = 0; i < sqlite3_column_count(statement); i++) {
		const char *type = sqlite3_column_decltype(statement, i);
		const char *name = sqlite3_column_name(statement, i);

		array_add(&printer->grid.columns, unique_name(printer, name),
			  text_equal(type, column_type_name(COLUMN_ADDRESS)) ? HEX_ALWAYS
			  : !type || text_equal(type, column_type_name(COLUMN_VALUE))
				  ? HEX_IF_POINTER
				  : HEX_NEVER,
			  .numeric = true,
			  .verbatim = text_equal(type, column_type_name(COLUMN_VALUE)) ||
				      text_starts_with(name, "eval(") || text_equal(name, "value"));
	}
	printer->rows = 0;
	printer->heading_printed = false;
}

bool printer_row(struct printer *printer, sqlite3_stmt *statement)
{
	if (!printer->rows++)
		add_heading(printer);
	array_each(column, &printer->grid.columns) {
		struct cell cell = cell_from_sql(sqlite3_column_value(
			statement, (int)(column - printer->grid.columns.items)));

		column->numeric &= printer->heading_printed ||
				   (cell.type != SQLITE_TEXT && cell.type != SQLITE_BLOB);
		add_cell(printer, column, cell);
	}
	if (printer->grid.fragments.count &&
	    (printer->rows % ROWS_FOR_WIDTHS == 0 || printer->grid.text.size > HELD_LIMIT))
		print_held(printer);
	if (printer->out.size > FLUSH_SIZE)
		flush(printer);
	return !printer->failure && printer->rows != printer->most_rows;
}

void printer_end(struct printer *printer, bool complete)
{
	bool is_bare = !printer->rows && printer->grid.columns.count && !printer->brief && complete;

	if (is_bare)
		add_heading(printer);
	if (printer->grid.fragments.count || (is_bare && fits_screen(printer)))
		print_held(printer);
	flush(printer);
	array_each(column, &printer->grid.columns)
		free((void *)column->name);
	printer->grid.columns.count = 0;
}

struct error *printer_finish(struct printer *printer, bool complete)
{
	if (printer->format == FORMAT_JSON && complete)
		buffer_add_text(&printer->out, printer->objects ? "\n]\n" : "[]\n");
	if (fits_screen(printer) && complete && printer->lines >= printer->screen.rows) {
		buffer_add_text(&printer->out, "\n");
		screen_add_styled(&printer->screen, &printer->out, STYLE_FAINT,
				  text_bytes("The top, again:"));
		buffer_format(&printer->out, "\n%s", buffer_text(&printer->top));
	}
	printer->repeats_top = false;
	flush(printer);
	buffer_free(&printer->out);
	buffer_free(&printer->top);
	grid_free(&printer->grid);
	errno = printer->failure;
	return errno ? error_system("cannot write the results") : NULL;
}
