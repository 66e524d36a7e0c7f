/*
 * The wait-for graph. A thread waits for at most one other, so each connected part is a tree, whose
 * root may wait for one of the others. Its main line runs down the right, and others join from the
 * left.
 */
#include "analyze/report/parts.h"

#include "lib/base/arena.h"
#include "lib/base/map.h"

#define MOST_FIGURES 8
#define MOST_BOXES 24
#define MOST_COLUMNS 3
#define MOST_BESIDE 8

/* In pixels. */
#define BOX_WIDTH 290
#define BOX_HEIGHT 68
#define COLUMN_STEP (BOX_WIDTH + 56)
#define STEP_BESIDE (BOX_HEIGHT + 8)
#define STEP_ABOVE (BOX_HEIGHT + 34)
#define LOOP_WIDTH 36

enum { WAIT_ID, WAIT_OWNER, WAIT_THREADS, WAIT_IS_INFERRED, WAIT_IN_CYCLE };

struct box {
	int64_t owner_id, threads;
	bool is_inferred, in_cycle, is_claimed, is_drawn;
	const char *html;
	struct box *owner, *first_waiter, *next_waiter;
	int column, lift; /* from the root, which is drawn at the bottom right */
};

typedef ARRAY(struct box *) box_list;

struct figure {
	box_list boxes;
	int columns, most_lift;
};

static void read_boxes(struct page *page, struct arena *arena, box_list *boxes)
{
	AUTO_STATEMENT row = page_query(page, page->part->file);
	AUTO_BUFFER html = { 0 };
	struct map by_id = { 0 };

	while (page_step(page, row)) {
		html.size = 0;
		html_row(&html, row,
			 "<div><b class=who>{,who}</b>[ <b class=\"tag alarm\">{mark}</b>]"
			 "[ <span class=place>{process}</span>][ <i>{name}</i>]</div>"
			 "<div>{verb}[ <code title=\"{object}\">{object}</code>][ "
			 "<i>{timed}</i>]</div>"
			 "<div[ title=\"{function}\"]>" PLACE "</div>");

		struct box box = { sqlite3_column_int64(row, WAIT_OWNER),
				   sqlite3_column_int64(row, WAIT_THREADS),
				   sqlite3_column_int(row, WAIT_IS_INFERRED),
				   sqlite3_column_int(row, WAIT_IN_CYCLE),
				   .html = arena_text(arena, buffer_text(&html)) };

		map_put(&by_id, (uint64_t)sqlite3_column_int64(row, WAIT_ID),
			*array_add(boxes, arena_copy(arena, &box, sizeof(box))));
	}
	for (size_t i = boxes->count; i--;) {
		struct box *box = boxes->items[i];

		if ((box->owner = map_get(&by_id, (uint64_t)box->owner_id))) {
			box->next_waiter = box->owner->first_waiter;
			box->owner->first_waiter = box;
		}
	}
	map_free(&by_id, NULL);
}

/* The end of its chain of owners; or in a loop, the last before that closes. */
static struct box *find_root(struct box *box)
{
	for (box->is_claimed = true; box->owner && !box->owner->is_claimed; box->is_claimed = true)
		box = box->owner;
	return box;
}

/* Returns how many threads wait in the root's part. */
static int64_t claim_part(struct box *root)
{
	AUTO_ARRAY box_list queue = { 0 };
	int64_t threads = 0;

	array_add(&queue, root);
	for (size_t i = 0; i < queue.count; i++) {
		queue.items[i]->is_claimed = true;
		threads += queue.items[i]->threads;
		for (struct box *box = queue.items[i]->first_waiter; box; box = box->next_waiter)
			if (box != root)
				array_add(&queue, box);
	}
	return threads;
}

/* The one to draw above it: the first that others wait for in turn. Those of a cycle come first. */
static struct box *main_waiter(const struct box *owner)
{
	struct box *box = owner->first_waiter;

	while (box && (box->is_drawn || !box->first_waiter))
		box = box->next_waiter;
	return box;
}

/* Returns the lift from which there is room again. */
static int place(struct figure *figure, struct box *box, int column, int lift)
{
	int vacant = lift, beside = 0;

	box->is_drawn = true;
	box->column = column;
	box->lift = lift;
	array_add(&figure->boxes, box);
	figure->columns = MAX(figure->columns, column + 1);
	figure->most_lift = MAX(figure->most_lift, lift);

	struct box *above = main_waiter(box);

	for (struct box *waiter = box->first_waiter; waiter; waiter = waiter->next_waiter)
		if (waiter != above && !waiter->is_drawn && column + 1 < MOST_COLUMNS &&
		    figure->boxes.count < MOST_BOXES && beside++ < MOST_BESIDE)
			vacant = place(figure, waiter, column + 1, vacant);
	if (above && figure->boxes.count < MOST_BOXES)
		return place(figure, above, column, MAX(vacant, lift + STEP_ABOVE));
	return MAX(vacant, lift + STEP_BESIDE);
}

static int left_of(const struct figure *figure, const struct box *box)
{
	return (figure->columns - 1 - box->column) * COLUMN_STEP;
}

static int top_of(const struct figure *figure, const struct box *box)
{
	return figure->most_lift - box->lift;
}

/* From the root round to the top of its loop; without a head if the loop is too long to draw. */
static void put_arrow_back(struct buffer *out, const struct figure *figure, const struct box *root)
{
	bool is_whole = root->owner->is_drawn;
	int x = left_of(figure, root) + BOX_WIDTH, y = top_of(figure, root) + BOX_HEIGHT * 2 / 3;
	int to_y = is_whole ? top_of(figure, root->owner) + BOX_HEIGHT / 3 : 0;

	buffer_format(out, "<path d=\"M%d %dh20q12 0 12-12V%d%s\"/>", x, y,
		      is_whole ? to_y + 12 : to_y, is_whole ? "q0-12-12-12h-12" : "");
	if (is_whole)
		buffer_format(out, "<path class=head d=\"M%d %dl9-5v10z\"/>", x, to_y);
}

static void put_arrow(struct buffer *out, const struct figure *figure, const struct box *from)
{
	int x = left_of(figure, from), y = top_of(figure, from);
	int to_x = left_of(figure, from->owner), to_y = top_of(figure, from->owner);
	int across = BOX_WIDTH / 2, down = BOX_HEIGHT / 2;

	buffer_format(out, "<g class=\"arrow%s%s\">", from->in_cycle ? " alarm" : "",
		      from->is_inferred ? " inferred" : "");
	if (from == *figure->boxes.items)
		put_arrow_back(out, figure, from);
	else if (x == to_x)
		buffer_format(out,
			      "<path d=\"M%d %dV%d\"/><path class=head d=\"M%d %dl-5-9h10z\"/>",
			      x + across, y + BOX_HEIGHT, to_y - 8, x + across, to_y);
	else
		buffer_format(
			out,
			"<path d=\"M%d %dh24V%dH%d\"/><path class=head d=\"M%d %dl-9-5v10z\"/>",
			x + BOX_WIDTH, y + down, to_y + down, to_x - 8, to_x, to_y + down);
	buffer_add_text(out, "</g>\n");
}

/* Returns how many waiting threads it shows. */
static int64_t put_figure(struct buffer *out, struct box *root)
{
	struct figure figure = { 0 };
	int64_t threads = 0;

	place(&figure, root, 0, 0);

	int width = (figure.columns - 1) * COLUMN_STEP + BOX_WIDTH + (root->owner ? LOOP_WIDTH : 0);
	int height = figure.most_lift + BOX_HEIGHT;

	buffer_format(out, "<svg class=graph width=%d viewBox=\"0 0 %d %d\">\n", width, width,
		      height);
	array_each(each, &figure.boxes) {
		const struct box *box = *each;

		buffer_format(out,
			      "<foreignObject x=%d y=%d width=%d height=%d><div class=\"box%s\">%s"
			      "</div></foreignObject>\n",
			      left_of(&figure, box), top_of(&figure, box), BOX_WIDTH, BOX_HEIGHT,
			      box->in_cycle ? " alarm"
			      : box->owner  ? ""
					    : " holder",
			      box->html);
		if (box->owner)
			put_arrow(out, &figure, box);
		threads += box->threads;
	}
	buffer_add_text(out, "</svg>\n");
	array_free(&figure.boxes);
	return threads;
}

void put_wait_graph(struct page *page)
{
	AUTO_ARRAY box_list boxes = { 0 };
	struct arena arena = { 0 };
	int64_t left_out = 0;
	int figures = 0;

	read_boxes(page, &arena, &boxes);
	array_each(box, &boxes) {
		if ((*box)->is_claimed)
			continue;

		struct box *root = find_root(*box);

		left_out += claim_part(root);
		if (figures++ < MOST_FIGURES && !page_is_full(page))
			left_out -= put_figure(&page->html, root);
	}
	if (figures)
		buffer_add_text(&page->html,
				"<p class=legend>An arrow points to whoever must act first. "
				"It is dashed where that was inferred from the code.</p>\n");
	page_say_left_out(page, left_out, "waiting thread", "waiting threads");
	arena_free(&arena);
}
