/* Each Epiphany chip as a grid of its cores. */
#include "analyze/report/parts.h"

enum { MESH_SNAPSHOT, MESH_ROW };

void put_mesh(struct page *page)
{
	AUTO_STATEMENT row = page_query(page, page->part->file);
	struct buffer *out = &page->html;
	int64_t chip = 0, mesh_row = 0, left_out = 0;

	while (page_step(page, row)) {
		bool is_new_chip = !out->size || sqlite3_column_int64(row, MESH_SNAPSHOT) != chip;

		if (page_is_full(page)) {
			left_out = page_count_rest(page, row);
			break;
		}
		if (is_new_chip) {
			buffer_add_text(out, out->size ? "</table></div>\n" : "");
			html_row(
				out, row,
				"<div class=wide><table class=mesh>[<caption>{process}</caption>]");
		}
		if (is_new_chip || sqlite3_column_int64(row, MESH_ROW) != mesh_row)
			buffer_add_text(out, "\n<tr>");
		chip = sqlite3_column_int64(row, MESH_SNAPSHOT);
		mesh_row = sqlite3_column_int64(row, MESH_ROW);
		html_row(out, row,
			 "<td class=\"is-{state}\"><div><b>{state}</b> <span "
			 "class=place>{mesh_row},{mesh_col} · thread {thread}</span></div>"
			 "<div><code>{place}</code></div>[<div>{fault}</div>]");
	}
	buffer_add_text(out, out->size ? "</table></div>\n" : "");
	page_say_left_out(page, left_out, "core", "cores");
}
