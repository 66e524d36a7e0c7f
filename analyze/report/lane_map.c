/* GPU threads as rows of lanes, each with the number of its source line. Equal rows are merged. */
#include "analyze/report/parts.h"

#define MOST_PLACES 40
#define MOST_PATTERNS 40
#define MOST_LANES 64
#define LANE_WIDTH 22 /* in pixels */
#define COLOURS 8

enum { PATTERN_THREADS, PATTERN_LANES };
enum { PLACE_NUMBER };
enum lane_state { INACTIVE, ACTIVE, FAULTED };

static void put_lane(struct buffer *out, long lane, long place, long state)
{
	int x = (int)lane * LANE_WIDTH;

	buffer_format(out,
		      "<g class=\"c%ld %s\"><rect x=%d y=1 width=%d height=%d rx=3 />"
		      "<text x=%d y=15>",
		      place > MOST_PLACES ? COLOURS : (place - 1) % COLOURS,
		      state == FAULTED	? "faulted"
		      : state == ACTIVE ? "on"
					: "off",
		      x + 1, LANE_WIDTH - 3, LANE_WIDTH - 3, x + LANE_WIDTH / 2);
	if (state == FAULTED)
		buffer_add_text(out, "!");
	if (place <= MOST_PLACES)
		buffer_format(out, "%ld", place);
	buffer_add_text(out, "</text></g>");
}

/* The text has a lane, a place and a state for each lane. */
static void put_pattern(struct buffer *out, const char *text)
{
	AUTO_BUFFER lanes = { 0 };
	long width = 0;

	for (int count = 0; *text && count < MOST_LANES; count++) {
		char *next;
		long lane = strtol(text, &next, 10), place = strtol(next, &next, 10),
		     state = strtol(next, &next, 10);

		if (lane >= 0 && lane < MOST_LANES) {
			put_lane(&lanes, lane, place, state);
			width = MAX(width, lane + 1);
		}
		text = next;
	}
	buffer_format(out, "<svg class=lanes width=%ld height=%d>%s</svg>", width * LANE_WIDTH,
		      LANE_WIDTH, buffer_text(&lanes));
}

static void put_places(struct page *page, sqlite3_stmt *row)
{
	struct buffer *out = &page->html;
	int64_t left_out = 0;

	buffer_add_text(
		out,
		"<div class=wide><table class=rows>\n<tr><th><th>source line<th class=number>lanes"
		"<th class=number>active<th>\n");
	do {
		long place = sqlite3_column_int(row, PLACE_NUMBER);

		if (place > MOST_PLACES || page_is_full(page)) {
			left_out = page_count_rest(page, row);
			break;
		}
		buffer_format(out, "<tr><td><svg class=lanes width=%d height=%d>", LANE_WIDTH,
			      LANE_WIDTH);
		put_lane(out, 0, place, ACTIVE);
		html_row(out, row,
			 "</svg><td>" PLACE "[ <i>{note}</i>][ <b class=\"tag alarm\">{fault}</b>]"
			 "<td class=number>{#lanes}<td class=number>{#active}<td>"
			 "<svg class=split width=162 height=12><rect x=.5 y=.5 width={#bar} "
			 "height=10 />"
			 "<rect class=on x=.5 y=.5 width={#active_bar} height=10 /></svg>\n");
	} while (page_step(page, row));
	buffer_add_text(out, "</table></div>\n");
	page_say_left_out(page, left_out, "source line, whose lanes have no number",
			  "source lines, whose lanes have no number");
}

static void put_patterns(struct page *page)
{
	AUTO_STATEMENT row = page_query(page, "lane-patterns");
	struct buffer *out = &page->html;
	int64_t left_out = 0;

	buffer_add_text(out, "<p class=legend>Warps or EU threads that are alike share a row, with "
			     "lane 0 on the left. An active lane is filled, an inactive one is "
			     "hollow, one that has ended is a gap, and ! marks a fault.</p>\n"
			     "<div class=wide><table class=map>\n");
	for (size_t shown = 0; page_step(page, row); shown++) {
		if (shown >= MOST_PATTERNS || page_is_full(page)) {
			left_out += sqlite3_column_int64(row, PATTERN_THREADS);
			continue;
		}
		html_row(out, row, "<tr><td class=number>{threads thread}<td>");
		put_pattern(out, (const char *)sqlite3_column_text(row, PATTERN_LANES) ?: "");
		html_row(out, row, "<td class=place>as in thread {first_thread}\n");
	}
	buffer_add_text(out, "</table></div>\n");
	page_say_left_out(page, left_out, "thread with another pattern",
			  "threads with other patterns");
}

void put_lane_map(struct page *page)
{
	AUTO_STATEMENT places = page_query(page, page->part->file);

	if (!page_step(page, places))
		return;
	put_places(page, places);
	put_patterns(page);
}
