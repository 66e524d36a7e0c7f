/* The merged call tree, and the distinct stacks that end in it. */
#include "analyze/merging.h"
#include "analyze/table.h"

/* A drawing is indented for this many forks; further ones would only make it wide. */
#define DRAWN_FORKS 32

static struct cell threads_cell(const struct row *row, const struct crowd *crowd)
{
	return row->part->world->call_tree->threads_unknown ? NULL_CELL
							    : cell_integer(crowd->threads);
}

static struct cell ranks_cell(struct row *row, struct crowd *crowd)
{
	return crowd->ranks.count
		       ? cell_text(arena_adopt(&row->scratch, range_list_text(&crowd->ranks)))
		       : NULL_CELL;
}

static struct cell text_cell(struct row *row, struct buffer *text)
{
	return cell_text(arena_adopt(&row->scratch, buffer_text(text)));
}

static struct cell describe_stack(struct row *row, const struct stack *stack)
{
	struct buffer text = { 0 };

	for (const struct tree_node *node = stack->innermost; node->parent;) {
		const struct tree_node *first = node;
		size_t repeats = 0;

		for (; node->parent && site_equal(&node->site, &first->site); node = node->parent)
			repeats++;
		buffer_add_text(&text, text.size ? "\n" : "");
		site_describe(&text, &first->site, row->part->world->detail, repeats);
	}
	return text_cell(row, &text);
}

static struct rows list_stacks(const struct part *part)
{
	const struct call_tree *tree = world_call_tree(part->world);

	return ROWS_OF(&tree->stacks);
}

static struct cell stack_cell(struct row *row, int column)
{
	struct stack *stack = *(struct stack *const *)row->item;

	switch (column) {
	case stacks_stack:
		return cell_integer(stack->id);
	case stacks_text:
		return describe_stack(row, stack);
	case stacks_threads:
		return threads_cell(row, &stack->crowd);
	case stacks_lanes:
		return cell_integer(stack->crowd.lanes);
	case stacks_node:
		return cell_nonzero((uint64_t)stack->innermost->id);
	default:
		return ranks_cell(row, &stack->crowd);
	}
}

const struct table stacks_table = { &stacks_schema, PER_WORLD, 50, list_stacks, stack_cell };

static struct rows list_member(const struct part *part, const struct lane *lane)
{
	return lanes_table.list_lane(part, lane);
}

static struct cell member_cell(struct row *row, int column)
{
	(void)column;
	world_call_tree(row->part->world);
	return cell_integer(lane_strand(row->part->world, row->part->actor, row->lane)->stack->id);
}

const struct table stack_members_table = { &stack_members_schema, PER_THREAD, 2, NULL,
					   member_cell,		  list_member };

static struct rows list_nodes(const struct part *part)
{
	const struct call_tree *tree = world_call_tree(part->world);

	return ROWS_OF(&tree->nodes);
}

static void draw_forks(struct buffer *text, const struct tree_node *node,
		       const struct tree_node *branch, int room)
{
	if (!branch || !room)
		return;
	draw_forks(text, node, branch->parent->branch, room - 1);
	buffer_add_text(text, branch == node ? (branch->is_last_child ? "└─ " : "├─ ")
					     : (branch->is_last_child ? "   " : "│  "));
}

static struct cell draw(struct row *row, const struct tree_node *node, bool indented)
{
	struct buffer text = { 0 };

	draw_forks(&text, node, node->branch, indented ? DRAWN_FORKS : 0);
	site_describe(&text, &node->site, row->part->world->detail, indented ? node->repeats : 1);
	return text_cell(row, &text);
}

static struct cell node_cell(struct row *row, int column)
{
	struct tree_node *node = *(struct tree_node *const *)row->item;
	const struct site *site = &node->site;

	switch (column) {
	case call_tree_node:
		return cell_integer(node->id);
	case call_tree_parent:
		return cell_nonzero((uint64_t)node->parent->id);
	case call_tree_depth:
		return cell_integer(node->depth);
	case call_tree_function:
		return cell_text(site->function);
	case call_tree_file:
		return cell_text(site->file);
	case call_tree_line:
		return cell_nonzero(site->line);
	case call_tree_module:
		return cell_text(site->module);
	case call_tree_module_offset:
		return cell_maybe(site->offset);
	case call_tree_note:
		return cell_text(site->note);
	case call_tree_threads:
		return threads_cell(row, &node->crowd);
	case call_tree_lanes:
		return cell_integer(node->crowd.lanes);
	case call_tree_ranks:
		return ranks_cell(row, &node->crowd);
	case call_tree_label:
		return draw(row, node, false);
	default:
		return node->repeats ? draw(row, node, true) : NULL_CELL;
	}
}

const struct table call_tree_table = { &call_tree_schema, PER_WORLD, 200, list_nodes, node_cell };
