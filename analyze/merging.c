#include "analyze/merging.h"

#include "analyze/saved/reading.h"

static struct site site_of(const struct call *call)
{
	const struct module *module =
		call->module && !call->frame->signal_stub ? &call->module->module : NULL;
	bool is_named = call_function(call);

	return (struct site){
		call_function(call),
		is_named ? call->place->file : NULL,
		module ? module->path : NULL,
		is_named ? call->place->line : 0,
		call->displaced || call->frame->signal_stub
			? (struct maybe){ 0 }
			: known(call->frame->pc - (module ? module->range.start : 0)),
		call->displaced ? "inactive" : NULL,
	};
}

static struct stack *add_strand(struct world *world, struct call_tree *tree,
				const struct actor *actor, const struct strand *strand)
{
	/* Where a thread took a fault matters, even inside MPI. */
	const struct frame *fold =
		world->unfolded || actor->thread->fault ? NULL : actor->mpi.entry;
	struct tree_node *node = &tree->root;

	if (strand->trace->broken) {
		AUTO_FREE char *note = must_format("ends early: %s", strand->trace->broken);

		node = call_tree_child(tree, node, (struct site){ .note = note });
	}
	for (size_t i = strand->calls.count; i-- && strand->calls.items[i].frame != fold;)
		node = call_tree_child(tree, node, site_of(&strand->calls.items[i]));
	if (fold)
		node = call_tree_child(tree, node, (struct site){ actor->mpi.name });
	return call_tree_stack(tree, node);
}

/* Returns whether the thread is new to it. */
static bool join(struct crowd *crowd, const struct actor *actor)
{
	struct maybe rank = actor->input->snapshot->rank;

	if (crowd->last_member == actor)
		return false;
	crowd->last_member = actor;
	crowd->threads++;
	if (rank.known)
		range_list_add(&crowd->ranks, (struct range){ rank.value, rank.value + 1 });
	return true;
}

static void add_actor(struct world *world, struct call_tree *tree, struct actor *actor)
{
	array_each(lane, &actor->thread->lanes) {
		struct strand *strand = lane_strand(world, actor, lane);
		struct stack *stack = strand->stack ?: add_strand(world, tree, actor, strand);

		strand->stack = stack;
		stack->crowd.lanes++;
		join(&stack->crowd, actor);
		for (struct tree_node *node = stack->innermost; node && join(&node->crowd, actor);)
			node = node->parent;
	}
}

static const char *saved_text(struct saved_table *table, size_t row, int column)
{
	struct cell cell = saved_cell(table, row, column);

	return cell.type == SQLITE_TEXT ? (const char *)cell.bytes.data : NULL;
}

/* So that no sum of them overflows. */
#define MOST_MEMBERS (UINT64_C(1) << 36)

static int64_t saved_count(struct saved_table *table, size_t row, int column)
{
	return (int64_t)MIN(cell_as_integer(saved_cell(table, row, column)).value, MOST_MEMBERS);
}

static void join_saved(struct crowd *crowd, struct saved_table *table, size_t row, int threads,
		       int ranks)
{
	crowd->threads += saved_count(table, row, threads);
	if (!range_list_parse(saved_text(table, row, ranks) ?: "", &crowd->ranks))
		saved_note_damage(table->saved, "a list of ranks is malformed");
}

/* `nodes` has ours for each of the database's ids. */
static struct tree_node *saved_node(struct call_tree *tree, const struct map *nodes,
				    struct saved_table *table, size_t row, int column)
{
	struct maybe id = cell_as_integer(saved_cell(table, row, column));
	struct tree_node *node = id.known ? map_get(nodes, id.value) : &tree->root;

	if (!node)
		saved_note_damage(table->saved, "its call tree lacks a node");
	return node ?: &tree->root;
}

static void add_saved_nodes(struct call_tree *tree, struct saved *saved, struct map *nodes)
{
	struct saved_table *table = saved_table(saved, &call_tree_schema);

	for (size_t row = 0; row < table->count; row++) {
		struct site site = {
			saved_text(table, row, call_tree_function),
			saved_text(table, row, call_tree_file),
			saved_text(table, row, call_tree_module),
			cell_as_integer(saved_cell(table, row, call_tree_line)).value,
			cell_as_integer(saved_cell(table, row, call_tree_module_offset)),
			saved_text(table, row, call_tree_note),
		};
		struct tree_node *node = call_tree_child(
			tree, saved_node(tree, nodes, table, row, call_tree_parent), site);

		map_put(nodes, cell_as_integer(saved_cell(table, row, call_tree_node)).value, node);
		join_saved(&node->crowd, table, row, call_tree_threads, call_tree_ranks);
		tree->threads_unknown |= !saved_cell(table, row, call_tree_threads).type ||
					 (saved->detail != tree->detail &&
					  saved_count(table, row, call_tree_lanes) !=
						  saved_count(table, row, call_tree_threads));
	}
}

static void add_saved(struct call_tree *tree, struct saved *saved)
{
	struct saved_table *table = saved_table(saved, &stacks_schema);
	struct map nodes = { 0 };

	add_saved_nodes(tree, saved, &nodes);
	for (size_t row = 0; row < table->count; row++) {
		struct stack *stack =
			call_tree_stack(tree, saved_node(tree, &nodes, table, row, stacks_node));

		map_put(&saved->stacks, cell_as_integer(saved_cell(table, row, stacks_stack)).value,
			&stack->id);
		stack->crowd.lanes += saved_count(table, row, stacks_lanes);
		join_saved(&stack->crowd, table, row, stacks_threads, stacks_ranks);
	}
	map_free(&nodes, NULL);
}

struct call_tree *world_call_tree(struct world *world)
{
	if (world->call_tree)
		return world->call_tree;

	struct call_tree *tree = world->call_tree = NEW(struct call_tree);

	tree->detail = world->detail;
	array_each(actor, &world->actors)
		add_actor(world, tree, actor);
	array_each(saved, &world->saved)
		add_saved(tree, *saved);
	call_tree_arrange(tree);
	return tree;
}
