/* The findings, and the source lines round them. */
#include "analyze/report/parts.h"

#define MOST_CARDS 30

static size_t put_cards(struct page *page, const char *template, const char *one, const char *many)
{
	AUTO_STATEMENT row = page_query(page, page->part->file);
	size_t shown = 0;

	for (; page_step(page, row); shown++) {
		if (shown == MOST_CARDS || page_is_full(page)) {
			page_say_left_out(page, page_count_rest(page, row), one, many);
			break;
		}
		html_row(&page->html, row, template);
	}
	return shown;
}

void put_findings(struct page *page)
{
	if (!put_cards(page,
		       "<article><p><b class=\"tag alarm\">{kind}</b>"
		       "[ <span class=place>{process}</span>]</p><pre>{+message}</pre></article>\n",
		       "finding", "findings"))
		buffer_add_text(&page->html, "<p class=calm>None. No rule matched, which does not "
					     "prove that the program is well.</p>\n");
}

void put_source(struct page *page)
{
	put_cards(page,
		  "<div class=source><p>" PLACE "[ <b class=tag>source: {status}</b>]</p>"
		  "[<pre>{+excerpt}</pre>]</div>\n",
		  "place", "places");
}
