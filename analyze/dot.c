#include "analyze/dot.h"

#include "analyze/merging.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <stdio.h>

/* In bytes. The tables have the whole text. */
#define LONGEST_FRAME 300
#define LONGEST_RANKS 80
#define COLOURS 12

static void put_text(FILE *out, const char *text, size_t longest)
{
	AUTO_BUFFER escaped = { 0 };
	bool is_whole = text_escape_start(&escaped, text, longest, "");

	for (const char *next = buffer_text(&escaped); *next; next++) {
		if (*next == '"' || *next == '\\')
			fputc('\\', out);
		if (*next == '&')
			fputs("&amp;", out);
		else
			fputc(*next, out);
	}
	fputs(is_whole ? "" : "...", out);
}

static void put_count(FILE *out, int64_t count, const char *noun, const char *after)
{
	fprintf(out, "%" PRId64 " %s%s%s", count, noun, count == 1 ? "" : "s", after);
}

static void put_edge(FILE *out, const struct call_tree *tree, const struct tree_node *node,
		     int64_t from, const char *ranks)
{
	const struct crowd *crowd = &node->crowd;

	fprintf(out, "  n%" PRId64 " -> n%" PRId64 " [label=\" ", from, node->id);
	if (!tree->threads_unknown)
		put_count(out, crowd->threads, "thread",
			  crowd->lanes == crowd->threads ? "" : ", ");
	if (tree->threads_unknown || crowd->lanes != crowd->threads)
		put_count(out, crowd->lanes, "lane", "");
	if (*ranks)
		fputs(strpbrk(ranks, ",-") ? "\\n ranks " : "\\n rank ", out);
	put_text(out, ranks, LONGEST_RANKS);
	fputs("\"];\n", out);
}

/* Nodes with the same ranks, or without ranks the same number of lanes, have the same colour. */
static void put_tree(FILE *out, struct call_tree *tree)
{
	AUTO_FREE int64_t *drawn_as = must_alloc(tree->nodes.count + 1, sizeof(*drawn_as));
	struct map colours = { 0 };

	fputs("digraph calls {\n  node [shape=box, style=filled, colorscheme=set312];\n"
	      "  n0 [label=\"all\", fillcolor=\"/x11/white\"];\n",
	      out);
	array_each(each, &tree->nodes) {
		struct tree_node *node = *each;

		drawn_as[node->id] = node->repeats ? node->id : drawn_as[node->parent->id];
		if (!node->repeats)
			continue;

		AUTO_BUFFER label = { 0 };
		AUTO_FREE char *ranks = range_list_text(&node->crowd.ranks);
		uint64_t key = *ranks ? hash_text(0, ranks) : (uint64_t)node->crowd.lanes;

		if (!map_get(&colours, key))
			map_put(&colours, key, (void *)(colours.count % COLOURS + 1));
		site_describe(&label, &node->site, tree->detail, node->repeats);
		fprintf(out, "  n%" PRId64 " [fillcolor=%zu, label=\"", node->id,
			(size_t)map_get(&colours, key));
		put_text(out, buffer_text(&label), LONGEST_FRAME);
		fputs("\"];\n", out);
		put_edge(out, tree, node, drawn_as[node->parent->id], ranks);
	}
	fputs("}\n", out);
	map_free(&colours, NULL);
}

struct error *dot_write(struct world *world, const char *path)
{
	struct call_tree *tree = world_call_tree(world);
	FILE *out = text_equal(path, "-") ? stdout : fopen(path, "we");

	if (out)
		put_tree(out, tree);
	if (!out || ferror(out) | (out == stdout ? fflush(out) : fclose(out)))
		return error_system("cannot write %s", path);
	return NULL;
}
