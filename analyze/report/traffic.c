/* Chapel's traffic as a matrix. With many locales, a cell sums a block of them. */
#include "analyze/report/parts.h"

#include <inttypes.h>
#include <math.h>

#define MOST_BLOCKS 32
#define MOST_LABELLED 12
#define SHADES 5

enum { LINK_SOURCE, LINK_DESTINATION, LINK_TRANSFERS, LINK_BYTES, LINK_IS_LOWER_BOUND };

struct flow {
	int64_t transfers;
	double bytes;
	bool is_lower_bound;
};

struct matrix {
	int64_t locales, block, blocks;
	double most_bytes;
	struct flow flows[MOST_BLOCKS][MOST_BLOCKS];
};

/* Returns whether there is any. */
static bool add_links(struct page *page, struct matrix *matrix)
{
	AUTO_STATEMENT row = page_query(page, page->part->file);
	bool any = false;

	while (page_step(page, row)) {
		int64_t source = sqlite3_column_int64(row, LINK_SOURCE),
			destination = sqlite3_column_int64(row, LINK_DESTINATION);

		if (MIN(source, destination) < 0 || MAX(source, destination) >= matrix->locales)
			continue;

		struct flow *flow =
			&matrix->flows[source / matrix->block][destination / matrix->block];

		flow->transfers += sqlite3_column_int(row, LINK_TRANSFERS);
		flow->bytes += sqlite3_column_double(row, LINK_BYTES);
		flow->is_lower_bound |= sqlite3_column_int(row, LINK_IS_LOWER_BOUND);
		matrix->most_bytes = fmax(matrix->most_bytes, flow->bytes);
		any = true;
	}
	return any;
}

static void put_bytes(struct buffer *out, double bytes)
{
	static const char *const units[] = { "B", "kB", "MB", "GB", "TB", "PB" };
	size_t unit = 0;

	for (; bytes >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
		bytes /= 1000;
	buffer_format(out, "%.3g %s", bytes, units[unit]);
}

static void put_block(struct buffer *out, const struct matrix *matrix, int64_t block)
{
	int64_t first = block * matrix->block,
		last = MIN(first + matrix->block, matrix->locales) - 1;

	buffer_format(out, "%" PRId64, first);
	if (last > first)
		buffer_format(out, "-%" PRId64, last);
}

static void put_flow(struct buffer *out, const struct matrix *matrix, int64_t from, int64_t to)
{
	const struct flow *flow = &matrix->flows[from][to];
	AUTO_BUFFER size = { 0 };
	AUTO_BUFFER count = { 0 };

	if (flow->transfers <= 0)
		return buffer_add_text(out, "<td>");
	buffer_add_text(&size, flow->is_lower_bound ? "≥ " : "");
	put_bytes(&size, flow->bytes);
	html_count(&count, flow->transfers, "transfer", "transfers");
	buffer_format(out, "<td class=h%.0f title=\"",
		      fmax(1, ceil(SHADES * flow->bytes / fmax(matrix->most_bytes, 1))));
	put_block(out, matrix, from);
	buffer_add_text(out, " to ");
	put_block(out, matrix, to);
	buffer_format(out, ": %s in %s\">", buffer_text(&size), buffer_text(&count));
	if (matrix->blocks <= MOST_LABELLED)
		buffer_format(out, "%s<small>%s</small>", buffer_text(&size), buffer_text(&count));
}

static void put_legend(struct buffer *out, const struct matrix *matrix)
{
	buffer_add_text(out, "<p class=legend>Data moves from the row's locale to the column's. "
			     "≥ marks a sum for which Chapel logs too few bytes.");
	if (matrix->block > 1)
		buffer_format(out, " Each cell sums a block of %" PRId64 " by %" PRId64 " locales.",
			      matrix->block, matrix->block);
	buffer_add_text(out, "</p>\n<p class=scale>up to");
	for (int shade = 1; shade <= SHADES; shade++) {
		buffer_format(out, " <span class=h%d>", shade);
		put_bytes(out, matrix->most_bytes * shade / SHADES);
		buffer_add_text(out, "</span>");
	}
	buffer_add_text(out, "</p>\n");
}

void put_traffic(struct page *page)
{
	AUTO_STATEMENT size = page_query(page, "traffic-size");
	AUTO_FREE struct matrix *matrix = NEW(struct matrix);
	struct buffer *out = &page->html;

	matrix->locales = page_step(page, size) ? sqlite3_column_int(size, 0) : 0;
	matrix->block = MAX(howmany(matrix->locales, MOST_BLOCKS), 1);
	matrix->blocks = howmany(matrix->locales, matrix->block);
	if (!add_links(page, matrix))
		return;
	put_legend(out, matrix);
	buffer_format(out, "<div class=wide><table class=\"matrix%s\">\n<tr><th>",
		      matrix->blocks > MOST_LABELLED ? " dense" : "");
	for (int64_t to = 0; to < matrix->blocks; to++) {
		buffer_add_text(out, "<th scope=col><span>");
		put_block(out, matrix, to);
		buffer_add_text(out, "</span>");
	}
	for (int64_t from = 0; from < matrix->blocks; from++) {
		buffer_add_text(out, "\n<tr><th scope=row>");
		put_block(out, matrix, from);
		for (int64_t to = 0; to < matrix->blocks; to++)
			put_flow(out, matrix, from, to);
	}
	buffer_add_text(out, "\n</table></div>\n");
}
