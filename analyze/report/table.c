/* Any query as a table. A column without values is dropped, and `line` joins the `file` before it.
 */
#include "analyze/report/parts.h"

#include "lib/base/array.h"
#include "lib/base/text.h"

#define MOST_ROWS 25
#define MOST_LONG_ROWS 1000

struct table_column {
	bool has_values, has_text;
};

struct table_cell {
	size_t start, end; /* in the buffer of all cells */
};

/* To free. */
static char *template_for(const char *name)
{
	static const char *const counts[] = { "count", "threads",   "lanes", "active_lanes",
					      "tasks", "gets",	    "puts",  "forks",
					      "bytes", "transfers", NULL };
	static const char *const prose[] = { "message", "advice", "command", "value", NULL };
	static const char *const lists[] = { "ranks", "locales", "snapshots", "only_in_snapshots",
					     NULL };
	static const char *const code[] = {
		"function", "name", "object", "type", "mpi_call", NULL
	};

	if (text_equal(name, "file"))
		return must_copy(SOURCE_LINE);
	if (text_equal(name, "line"))
		return must_copy("");
	if (text_is_among(name, lists))
		return must_format("{,%s}", name);
	if (text_is_among(name, code))
		return must_format("[<code>{%s}</code>]", name);
	if (text_is_among(name, prose))
		return must_format("[<span class=prose>{+%s}</span>]", name);
	return must_format("{%s%s}", text_is_among(name, counts) ? "#" : "", name);
}

static void put_heading(struct buffer *out, const char *name)
{
	for (; *name; name++)
		buffer_add(out, *name == '_' ? " " : name, 1);
}

static void put_rows(struct page *page, size_t most)
{
	AUTO_STATEMENT row = page_query(page, page->part->file);
	int width = sqlite3_column_count(row);
	AUTO_FREE struct table_column *columns = must_alloc((size_t)width, sizeof(*columns));
	AUTO_ARRAY ARRAY(struct table_cell) cells = { 0 };
	AUTO_BUFFER texts = { 0 };
	struct buffer *out = &page->html;
	int64_t left_out = 0;

	for (size_t shown = 0; !left_out && page_step(page, row); shown++) {
		if (shown == most || texts.size >= page->part->most_bytes)
			left_out = page_count_rest(page, row);
		for (int column = 0; !left_out && column < width; column++) {
			AUTO_FREE char *template = template_for(sqlite3_column_name(row, column));
			size_t start = texts.size;

			columns[column].has_text |= sqlite3_column_type(row, column) == SQLITE_TEXT;
			html_row(&texts, row, template);
			columns[column].has_values |= texts.size > start;
			array_add(&cells, start, texts.size);
		}
	}
	if (!texts.size)
		return;
	buffer_add_text(out, "<div class=wide><table class=rows>\n<tr>");
	for (int column = 0; column < width; column++) {
		if (!columns[column].has_values)
			continue;
		buffer_add_text(out, columns[column].has_text ? "<th>" : "<th class=number>");
		put_heading(out, sqlite3_column_name(row, column));
	}
	for (const struct table_cell *cell = cells.items; cell < cells.items + cells.count;) {
		buffer_add_text(out, "\n<tr>");
		for (int column = 0; column < width; column++, cell++) {
			if (!columns[column].has_values)
				continue;
			buffer_add_text(out,
					columns[column].has_text ? "<td>" : "<td class=number>");
			buffer_add(out, texts.data + cell->start, cell->end - cell->start);
		}
	}
	buffer_add_text(out, "\n</table></div>\n");
	page_say_left_out(page, left_out, "row", "rows");
}

void put_table(struct page *page)
{
	put_rows(page, MOST_ROWS);
}

void put_long_table(struct page *page)
{
	put_rows(page, MOST_LONG_ROWS);
}
