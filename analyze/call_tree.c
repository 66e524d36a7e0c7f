#include "analyze/call_tree.h"

#include "lib/base/text.h"

#include <inttypes.h>

/* One source line is the same in any file that it was built into. */
static const char *module_key(const struct site *site)
{
	if (!site->module || (site->file && !site->offset.known))
		return NULL;
	return site->function ? basename(site->module) : site->module;
}

bool site_equal(const struct site *a, const struct site *b)
{
	return a->line == b->line && a->offset.value == b->offset.value &&
	       text_equal(a->function, b->function) && text_equal(a->file, b->file) &&
	       text_equal(module_key(a), module_key(b)) && text_equal(a->note, b->note);
}

static struct site cut_to(struct site site, enum detail detail)
{
	if (detail == DETAIL_FUNCTION || (detail == DETAIL_LINE && site.function))
		site.offset = (struct maybe){ 0 };
	if (detail == DETAIL_FUNCTION)
		site.line = 0;
	return site;
}

struct tree_node *call_tree_child(struct call_tree *tree, struct tree_node *parent,
				  struct site site)
{
	site = cut_to(site, tree->detail);

	uint64_t hash = hash_text(
		hash_number(hash_number((uintptr_t)parent, site.line), site.offset.value),
		site.function ?: site.note ?: site.module);
	struct tree_node *first = map_get(&tree->by_hash, hash), *node = first;

	while (node && (node->parent != parent || !site_equal(&node->site, &site)))
		node = node->same_hash;
	if (node)
		return node;

	/* Recursion would otherwise copy the same text for each level. */
	if (site_equal(&parent->site, &site)) {
		site = parent->site;
	} else {
		site.function = arena_text(&tree->arena, site.function);
		site.file = arena_text(&tree->arena, site.file);
		site.module = arena_text(&tree->arena, site.module);
		site.note = arena_text(&tree->arena, site.note);
	}
	node = arena_copy(&tree->arena,
			  &(struct tree_node){ site, .parent = parent, .same_hash = first,
					       .id = (int64_t)tree->nodes.count + 1 },
			  sizeof(*node));
	parent->children++;
	map_put(&tree->by_hash, hash, node);
	array_add(&tree->nodes, node);
	return node;
}

struct stack *call_tree_stack(struct call_tree *tree, struct tree_node *innermost)
{
	if (!innermost->stack) {
		innermost->stack = arena_alloc(&tree->arena, sizeof(struct stack));
		*innermost->stack = (struct stack){ (int64_t)tree->stacks.count + 1, innermost };
		array_add(&tree->stacks, innermost->stack);
	}
	return innermost->stack;
}

/* Parents were made before their children, and so come first. */
static int compare_siblings(const void *a, const void *b)
{
	const struct tree_node *left = *(struct tree_node *const *)a,
			       *right = *(struct tree_node *const *)b;

	return COMPARE(left->parent->id, right->parent->id)
		       ?: COMPARE(left->crowd.lanes, right->crowd.lanes)
				  ?: COMPARE(left->id, right->id);
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE((*(struct tree_node *const *)a)->id, (*(struct tree_node *const *)b)->id);
}

/* Without recursion, since a stack may be a million frames deep. */
static void number_depth_first(struct call_tree *tree)
{
	size_t count = tree->nodes.count;
	AUTO_FREE int64_t *sizes = must_alloc(count + 1, 2 * sizeof(*sizes));
	int64_t *places = sizes + count + 1, next = 0;

	for (size_t i = count; i--;) {
		struct tree_node *node = tree->nodes.items[i];

		sizes[node->parent->id] += ++sizes[node->id];
		node->crowd.lanes += node->stack ? node->stack->crowd.lanes : 0;
		node->parent->crowd.lanes += node->crowd.lanes;
	}
	array_sort(&tree->nodes, compare_siblings);
	for (size_t i = 0; i < count; i++) {
		struct tree_node *node = tree->nodes.items[i];

		if (!i || tree->nodes.items[i - 1]->is_last_child)
			next = places[node->parent->id] + 1;
		node->is_last_child =
			i + 1 == count || tree->nodes.items[i + 1]->parent != node->parent;
		places[node->id] = next;
		next += sizes[node->id];
	}
	array_each(node, &tree->nodes)
		(*node)->id = places[(*node)->id];
	array_sort(&tree->nodes, compare_ids);
}

void call_tree_arrange(struct call_tree *tree)
{
	struct tree_node *run = NULL;

	number_depth_first(tree);
	tree->root.depth = -1;
	array_each(each, &tree->nodes) {
		struct tree_node *node = *each, *parent = node->parent;

		node->depth = parent->depth + 1;
		node->branch = parent->children > 1 ? node : parent->branch;
		if (!run || parent->children > 1 || parent->stack ||
		    !site_equal(&parent->site, &node->site))
			run = node;
		run->repeats++;
	}
}

void call_tree_destroy(struct call_tree *tree)
{
	array_each(node, &tree->nodes)
		array_free(&(*node)->crowd.ranks);
	array_each(stack, &tree->stacks)
		array_free(&(*stack)->crowd.ranks);
	array_free(&tree->root.crowd.ranks);
	array_free(&tree->nodes);
	array_free(&tree->stacks);
	map_free(&tree->by_hash, NULL);
	arena_free(&tree->arena);
	free(tree);
}

void site_describe(struct buffer *out, const struct site *site, enum detail detail, size_t repeats)
{
	bool by_offset = site->offset.known;

	if (!site->function && site->note && !site->module) {
		buffer_format(out, "(%s)", site->note);
		return;
	}
	if (!site->function) {
		buffer_add_text(out, site->module ?: by_offset ? "" : "unknown code");
		if (by_offset)
			buffer_format(out, "%s0x%" PRIx64, site->module ? "+" : "",
				      site->offset.value);
	} else if (site->file && site->line) {
		buffer_format(out, "%s at %s:%" PRIu64, site->function, site->file, site->line);
	} else if (site->module && !site->note && detail == DETAIL_LINE) {
		buffer_format(out, "%s in %s", site->function, site->module);
	} else {
		buffer_add_text(out, site->function);
	}
	if (site->function && by_offset)
		buffer_format(out, " (%s%s0x%" PRIx64 ")",
			      site->module ? basename(site->module) : "", site->module ? "+" : "",
			      site->offset.value);
	if (site->note)
		buffer_format(out, " (%s)", site->note);
	if (repeats > 1)
		buffer_format(out, " (%zu times)", repeats);
}
