#include "analyze/output/grid.h"

static void add_repeated(struct buffer *out, char character, size_t count)
{
	memset(buffer_room(out, count), character, count);
	out->size += count;
}

/* Prints the row that starts at `next`, a line for each fragment of its tallest cell. */
static const struct fragment *print_row(const struct grid *grid, struct buffer *out,
					const struct fragment *next, const struct fragment **lines)
{
	bool more = true;

	for (size_t i = 0; i < grid->columns.count; i++)
		for (lines[i] = next; !next++->ends_cell;)
			continue;
	while (more) {
		size_t owed = 0; /* spaces, written only if something follows them */

		more = false;
		for (size_t i = 0; i < grid->columns.count; i++) {
			const struct printed_column *column = &grid->columns.items[i];
			const struct fragment *line = lines[i];
			size_t padding =
				column->width - (line ? MIN(line->width, column->width) : 0);

			if (line && line->size) {
				add_repeated(out, ' ', owed + (column->numeric ? padding : 0));
				buffer_add(out, grid->text.data + line->start, line->size);
				owed = 0;
				padding = column->numeric ? 0 : padding;
			}
			owed += padding + GRID_GAP;
			lines[i] = line && !line->ends_cell ? line + 1 : NULL;
			more |= lines[i] != NULL;
		}
		buffer_add_text(out, "\n");
	}
	return next;
}

static void print_rule(const struct grid *grid, const struct screen *screen, struct buffer *out)
{
	AUTO_BUFFER rule = { 0 };

	array_each(column, &grid->columns) {
		add_repeated(&rule, ' ', rule.size ? GRID_GAP : 0);
		add_repeated(&rule, '-', column->width);
	}
	screen_add_styled(screen, out, STYLE_FAINT, (struct bytes){ rule.data, rule.size });
	buffer_add_text(out, "\n");
}

void grid_print(const struct grid *grid, bool has_heading, const struct screen *screen,
		struct buffer *out)
{
	AUTO_FREE const struct fragment **lines =
		must_alloc(grid->columns.count, sizeof(struct fragment *));
	const struct fragment *next = grid->fragments.items;

	for (; next && next < grid->fragments.items + grid->fragments.count; has_heading = false) {
		next = print_row(grid, out, next, lines);
		if (has_heading)
			print_rule(grid, screen, out);
	}
}

void grid_free(struct grid *grid)
{
	array_free(&grid->columns);
	array_free(&grid->fragments);
	buffer_free(&grid->text);
}
