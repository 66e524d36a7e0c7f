#include "analyze/printer.h"

#include "lib/base/text.h"
#include "schema/schema.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#define FLUSH_SIZE (64 * KIB)
#define ROWS_FOR_WIDTHS 1000
#define HELD_LIMIT (16 * MIB)
/* One long value does not widen its column for every row. */
#define WIDEST_COLUMN 120
#define GAP 2

static void flush(struct printer *printer)
{
	if (printer->into)
		buffer_add(printer->into, printer->out.data, printer->out.size);
	else if (printer->out.size &&
		 (!fwrite(printer->out.data, printer->out.size, 1, stdout) || fflush(stdout)))
		printer->failure = errno;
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

static void hold_fragment(struct printer *printer, struct printed_column *column, size_t start,
			  size_t width, bool last)
{
	array_add(&printer->fragments, start, printer->held.size - start, width, last);
	column->width = MAX(column->width, MIN(width, WIDEST_COLUMN));
}

static void hold_cell(struct printer *printer, struct printed_column *column, struct cell cell,
		      bool hex)
{
	size_t start = printer->held.size;

	if (cell.type && cell.type != SQLITE_TEXT) {
		add_plain(&printer->held, cell, hex);
		hold_fragment(printer, column, start, printer->held.size - start, true);
		return;
	}
	for (struct bytes rest = cell.type ? cell.bytes : text_bytes("NULL");;
	     start = printer->held.size) {
		const uint8_t *newline = memchr(rest.data, '\n', rest.size);
		size_t size = newline ? (size_t)(newline - rest.data) : rest.size;

		hold_fragment(printer, column, start,
			      text_escape(&printer->held, (struct bytes){ rest.data, size }, ""),
			      !newline);
		if (!newline)
			return;
		rest = (struct bytes){ newline + 1, rest.size - size - 1 };
	}
}

static void add_repeated(struct buffer *out, char character, size_t count)
{
	memset(buffer_room(out, count), character, count);
	out->size += count;
}

/* Prints the row that starts at `next`, a line for each fragment of its tallest cell. */
static const struct fragment *print_held_row(struct printer *printer, const struct fragment *next,
					     const struct fragment **lines)
{
	bool more = true;

	for (size_t i = 0; i < printer->columns.count; i++)
		for (lines[i] = next; !next++->ends_cell;)
			continue;
	while (more) {
		size_t owed = 0; /* spaces, written only if something follows them */

		more = false;
		for (size_t i = 0; i < printer->columns.count; i++) {
			const struct printed_column *column = &printer->columns.items[i];
			const struct fragment *line = lines[i];
			size_t padding =
				column->width - (line ? MIN(line->width, column->width) : 0);

			if (line && line->size) {
				add_repeated(&printer->out, ' ',
					     owed + (column->numeric ? padding : 0));
				buffer_add(&printer->out, printer->held.data + line->start,
					   line->size);
				owed = 0;
				padding = column->numeric ? 0 : padding;
			}
			owed += padding + GAP;
			lines[i] = line && !line->ends_cell ? line + 1 : NULL;
			more |= lines[i] != NULL;
		}
		buffer_add_text(&printer->out, "\n");
	}
	return next;
}

static void print_held(struct printer *printer)
{
	AUTO_FREE const struct fragment **lines =
		must_alloc(printer->columns.count, sizeof(struct fragment *));
	const struct fragment *next = printer->fragments.items;

	while (next < printer->fragments.items + printer->fragments.count) {
		next = print_held_row(printer, next, lines);
		if (printer->heading_printed)
			continue;
		printer->heading_printed = true;
		array_each(column, &printer->columns) {
			add_repeated(&printer->out, '-', column->width);
			buffer_add_text(&printer->out,
					column == array_last(&printer->columns) ? "\n" : "  ");
		}
	}
	printer->fragments.count = printer->held.size = 0;
}

static void add_cell(struct printer *printer, struct printed_column *column, struct cell cell)
{
	struct buffer *out = &printer->out;
	bool hex = prints_as_hex(printer, column, cell), first = column == printer->columns.items;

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
	if (column == array_last(&printer->columns) && printer->format != FORMAT_TABLE)
		buffer_add_text(out, printer->format == FORMAT_JSON ? "}" : "\n");
}

static void add_heading(struct printer *printer)
{
	if (printer->format == FORMAT_JSON)
		return;
	buffer_add(&printer->out, "\n", printer->results++ > 0);
	array_each(column, &printer->columns)
		add_cell(printer, column, cell_text(column->name));
}

/* An object cannot hold one key twice, as "select *" over a join would have it. */
static const char *unique_name(const struct printer *printer, const char *name)
{
	const char *unique = must_copy(name);

	for (size_t i = 0, copy = 1; printer->format == FORMAT_JSON && i < printer->columns.count;
	     i++) {
		if (text_equal(printer->columns.items[i].name, unique)) {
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

		array_add(
			&printer->columns, unique_name(printer, sqlite3_column_name(statement, i)),
			text_equal(type, column_type_name(COLUMN_ADDRESS))	    ? HEX_ALWAYS
			: !type || text_equal(type, column_type_name(COLUMN_VALUE)) ? HEX_IF_POINTER
										    : HEX_NEVER,
			.numeric = true);
	}
	printer->rows = 0;
	printer->heading_printed = false;
}

bool printer_row(struct printer *printer, sqlite3_stmt *statement)
{
	if (!printer->rows++)
		add_heading(printer);
	array_each(column, &printer->columns) {
		struct cell cell = cell_from_sql(
			sqlite3_column_value(statement, (int)(column - printer->columns.items)));

		column->numeric &= printer->heading_printed ||
				   (cell.type != SQLITE_TEXT && cell.type != SQLITE_BLOB);
		add_cell(printer, column, cell);
	}
	if (printer->fragments.count &&
	    (printer->rows % ROWS_FOR_WIDTHS == 0 || printer->held.size > HELD_LIMIT))
		print_held(printer);
	if (printer->out.size > FLUSH_SIZE)
		flush(printer);
	return !printer->failure;
}

void printer_end(struct printer *printer)
{
	if (!printer->rows && printer->columns.count && !printer->skip_empty)
		add_heading(printer);
	if (printer->fragments.count)
		print_held(printer);
	flush(printer);
	array_each(column, &printer->columns)
		free((void *)column->name);
	printer->columns.count = 0;
}

struct error *printer_finish(struct printer *printer, bool complete)
{
	if (printer->format == FORMAT_JSON && complete)
		buffer_add_text(&printer->out, printer->objects ? "\n]\n" : "[]\n");
	flush(printer);
	buffer_free(&printer->out);
	buffer_free(&printer->held);
	array_free(&printer->columns);
	array_free(&printer->fragments);
	errno = printer->failure;
	return errno ? error_system("cannot write the results") : NULL;
}
