/*
 * Foldable trees. One query gives the shape; another gives a node's text, and runs only for those
 * that are shown. A tree that is too large shares its lines among its branches.
 */
#include "analyze/report/parts.h"

#include "lib/base/arena.h"
#include "lib/base/map.h"

#define MOST_LINES 2500
#define FEWEST_LINES 100
#define MOST_OPEN_LINES 80
#define FEW_BRANCHES 4
#define MOST_NESTING 40 /* browsers flatten what is nested far deeper */
#define MOST_BRANCHES 40
#define MOST_SHORT_BRANCHES 160 /* where there are lines for all */
#define LINES_FOR_A_BRANCH 12
#define LONGEST_CHAIN 120
#define BAR_WIDTH 48

enum { SHAPE_NODE, SHAPE_PARENT, SHAPE_WEIGHT, SHAPE_IS_REPEAT, SHAPE_MARK };

struct node {
	int64_t id, weight, repeats;
	int64_t lines; /* with all that is below it */
	size_t children;
	struct node *parent, *first_child, *last_child, *next;
	const char *mark; /* a finding's kind */
	bool leads_to_mark;
};

struct tree_kind {
	const char *node_file, *text, *counts;
	const char *one, *many; /* what a weight counts */
	/* Then an only child is not indented, and a weight includes the children's. */
	bool is_calls;
};

struct tree {
	struct page *page;
	const struct tree_kind *kind;
	sqlite3_stmt *row;
	struct node root;
	struct map by_id;
	struct arena arena;
};

/* A child may come before its parent. */
static struct node *node_for(struct tree *tree, int64_t id)
{
	struct node *node = map_get(&tree->by_id, (uint64_t)id);

	if (!node) {
		node = arena_copy(&tree->arena, &(struct node){ id, .repeats = 1 }, sizeof(*node));
		map_put(&tree->by_id, (uint64_t)id, node);
	}
	return node;
}

static void add_node(struct tree *tree, sqlite3_stmt *shape)
{
	int64_t id = sqlite3_column_int64(shape, SHAPE_NODE);
	const char *mark = (const char *)sqlite3_column_text(shape, SHAPE_MARK);
	struct node *parent = sqlite3_column_type(shape, SHAPE_PARENT) == SQLITE_NULL
				      ? &tree->root
				      : node_for(tree, sqlite3_column_int64(shape, SHAPE_PARENT));
	bool is_repeat = sqlite3_column_int(shape, SHAPE_IS_REPEAT);
	struct node *node = is_repeat ? parent : node_for(tree, id);

	node->mark = node->mark ?: arena_text(&tree->arena, mark);
	if (is_repeat) {
		node->repeats++;
		map_put(&tree->by_id, (uint64_t)id, node);
	} else if (!node->parent) {
		node->parent = parent;
		node->weight = sqlite3_column_int64(shape, SHAPE_WEIGHT);
		*(parent->children++ ? &parent->last_child->next : &parent->first_child) = node;
		parent->last_child = node;
	}
}

/* Without recursion, since a stack may be a million frames deep. */
static void sum_up(struct tree *tree)
{
	AUTO_ARRAY ARRAY(struct node *) order = { 0 };

	array_add(&order, &tree->root);
	for (size_t i = 0; i < order.count; i++)
		for (struct node *child = order.items[i]->first_child; child; child = child->next)
			array_add(&order, child);
	for (size_t i = order.count; --i;) {
		struct node *node = order.items[i], *parent = node->parent;

		parent->lines += ++node->lines;
		node->leads_to_mark |= node->mark != NULL;
		parent->leads_to_mark |= node->leads_to_mark;
		if (!tree->kind->is_calls || parent == &tree->root)
			parent->weight += node->weight;
	}
}

/* At most a third of one that most lanes take. At the root, that would be any main thread. */
static bool is_rare(const struct tree *tree, const struct node *node)
{
	int64_t commonest = node->parent->last_child->weight;

	return tree->kind->is_calls && node->parent != &tree->root &&
	       commonest > node->parent->weight / 2 && node->weight <= commonest / 3;
}

/* In a large tree: the way to each finding, the main line, and its rare branches. */
static bool starts_open(const struct tree *tree, const struct node *node, int nesting)
{
	return node->leads_to_mark || tree->root.lines <= MOST_OPEN_LINES ||
	       node->weight > node->parent->weight / 2 ||
	       (node->parent->children <= FEW_BRANCHES && (nesting < 2 || is_rare(tree, node)));
}

/* Leaves its span open, and the query on its row. */
static void put_text(struct tree *tree, const struct node *node)
{
	struct buffer *out = &tree->page->html;

	sqlite3_reset(tree->row);
	sqlite3_bind_int64(tree->row, 1, node->id);
	buffer_add_text(out, "<span class=what>");
	if (page_step(tree->page, tree->row))
		html_row(out, tree->row, tree->kind->text);
	if (node->repeats > 1) {
		buffer_add_text(out, " <b class=tag>");
		html_number(out, node->repeats);
		buffer_add_text(out, " times</b>");
	}
}

static void put_head(struct tree *tree, const struct node *node, const char *mark)
{
	struct buffer *out = &tree->page->html;

	put_text(tree, node);
	buffer_add_text(out, is_rare(tree, node) ? " <b class=\"tag rare\">rare</b>" : "");
	if (mark) {
		buffer_add_text(out, " <b class=\"tag alarm\">");
		html_text(out, mark, false);
		buffer_add_text(out, "</b>");
	}
	buffer_add_text(out, "</span> <span class=counts>");
	html_row(out, tree->row, tree->kind->counts);
	buffer_add_text(out, "</span>");
	if (tree->kind->is_calls)
		buffer_format(out,
			      "<svg class=bar width=%d height=8><rect width=%.0f height=8 /></svg>",
			      BAR_WIDTH,
			      1 + (BAR_WIDTH - 1) * (double)node->weight /
					      (double)MAX(tree->root.weight, 1));
}

/* The next frame that all of this one's lanes have. */
static const struct node *next_in_chain(const struct tree *tree, const struct node *node)
{
	return tree->kind->is_calls && node->children == 1 &&
			       node->first_child->weight == node->weight
		       ? node->first_child
		       : NULL;
}

/* Of a long one, the first few frames and the innermost. Returns the lines used. */
static int64_t put_chain(struct tree *tree, const struct node *node, int64_t length, int64_t room)
{
	int64_t shown = length <= room + 1 ? length : room, outer = shown / 4, hidden = 0;

	for (int64_t i = 0; (node = next_in_chain(tree, node)); i++) {
		if (i >= outer && i < length - (shown - outer)) {
			hidden += node->repeats;
			continue;
		}
		page_say_left_out(tree->page, hidden, "frame", "frames");
		hidden = 0;
		buffer_add_text(&tree->page->html, "<div>");
		put_text(tree, node);
		buffer_add_text(&tree->page->html, "</span></div>\n");
	}
	return shown;
}

static int64_t put_children(struct tree *tree, const struct node *parent, int64_t room,
			    int nesting);

static int64_t put_branch(struct tree *tree, const struct node *node, int64_t room, int nesting)
{
	struct buffer *out = &tree->page->html;
	const struct node *last = node;
	int64_t length = 0;

	for (const struct node *next; (next = next_in_chain(tree, last)); last = next)
		length++;

	const char *style = node->leads_to_mark ? "alarm" : is_rare(tree, node) ? "rare" : "plain";

	if (!node->children) {
		buffer_format(out, "<div class=\"leaf %s\">", style);
		put_head(tree, node, node->mark);
		buffer_add_text(out, "</div>\n");
		return 1;
	}
	buffer_format(out, "<details class=%s%s><summary>", style,
		      starts_open(tree, node, nesting) ? " open" : "");
	put_head(tree, node, last->mark);
	buffer_add_text(out, "</summary>\n");

	int64_t for_chain = node->lines <= room || !last->children ? room : room / 3;
	int64_t used =
		1 + put_chain(tree, node, length,
			      page_is_full(tree->page)
				      ? 1
				      : MIN(MAX(for_chain, LINES_FOR_A_BRANCH), LONGEST_CHAIN));

	used += put_children(tree, last, room - used, nesting + 1);
	buffer_add_text(out, "</details>\n");
	return used;
}

/* If there are too many: the first, the last, and those of findings. */
static int64_t put_children(struct tree *tree, const struct node *parent, int64_t room, int nesting)
{
	int64_t count = (int64_t)parent->children, below = parent->lines - (parent->parent != NULL);
	int64_t shown = below <= room && count <= MOST_SHORT_BRANCHES
				? count
				: MIN(MIN(count, MOST_BRANCHES), MAX(room, 0) / LINES_FOR_A_BRANCH);
	int64_t used = 0, hidden = 0, index = 0, to_come = shown, marked = 0;

	for (const struct node *child = parent->first_child; child; child = child->next, index++) {
		bool has_share = index < (shown + 1) / 2 || index >= count - shown / 2;
		bool is_shown = has_share || (child->leads_to_mark && marked++ < MOST_BRANCHES / 2);

		below -= child->lines;
		if (!is_shown || nesting == MOST_NESTING || page_is_full(tree->page)) {
			hidden += child->weight;
			continue;
		}
		page_say_left_out(tree->page, hidden, tree->kind->one, tree->kind->many);
		hidden = 0;
		used += put_branch(tree, child,
				   MAX((room - used) / MAX(to_come, 1), room - used - below),
				   nesting);
		to_come -= has_share;
	}
	page_say_left_out(tree->page, hidden, tree->kind->one, tree->kind->many);
	return used;
}

static void put_tree(struct page *page, const struct tree_kind *kind, const char *legend)
{
	AUTO_STATEMENT shape = page_query(page, page->part->file);
	AUTO_STATEMENT row = page_query(page, kind->node_file);
	struct tree tree = { page, kind, row };

	while (page_step(page, shape))
		add_node(&tree, shape);
	sum_up(&tree);
	/* With long names, fewer lines keep every branch its share. */
	for (int64_t room = MOST_LINES; tree.root.children && room >= FEWEST_LINES; room /= 2) {
		page->html.size = 0;
		buffer_format(&page->html, "<p class=legend>%s</p>\n<div class=tree>\n", legend);
		put_children(&tree, &tree.root, room, 0);
		buffer_add_text(&page->html, "</div>\n");
		if (!page_is_full(page))
			break;
	}
	map_free(&tree.by_id, NULL);
	arena_free(&tree.arena);
}

void put_call_tree(struct page *page)
{
	static const struct tree_kind calls = {
		.node_file = "call",
		.text = PLACE "[ <span class=place title=\"{module}\">{unplaced}</span>]"
			      "[ <i>({note})</i>]",
		.counts = "[<span>{,ranks}</span>][<span>{threads thread}</span>]"
			  "[<span>{lanes lane}</span>]",
		.one = "thread or lane",
		.many = "threads or lanes",
		.is_calls = true,
	};

	put_tree(page, &calls,
		 "All stacks, merged from the outermost call inward. At each fork, the rarest "
		 "branch comes first.");
}

void put_task_tree(struct page *page)
{
	static const struct tree_kind tasks = {
		.node_file = "task",
		.text = "[<b>{#times} ×</b> ]{,what} " PLACE "[ <b class=tag>{state}</b>]"
			"[ <i>after {,depends_on}</i>]",
		.counts = "[<span>{process}</span>][<span>team of {team_size}</span>]"
			  "[<span>{,threads}</span>][<span>{omp_state}</span>]",
		.one = "task or region",
		.many = "tasks and regions",
	};

	put_tree(
		page, &tasks,
		"Each task is under the one that generated it. Tasks that are alike share a line.");
}
