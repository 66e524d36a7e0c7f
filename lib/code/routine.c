#include "lib/code/routine.h"

#include "lib/base/text.h"

#define LARGEST_FUNCTION (1 * MIB)
#define LONGEST_REPLAY 32
#define COLD ".cold"

static bool decode_part(struct program *program, const struct loaded_module *module,
			const struct symbol *symbol, struct routine *routine)
{
	uint64_t start = module->bias + symbol->address;
	struct instruction instruction = { .range.end = start };

	if (!symbol->size || symbol->size > LARGEST_FUNCTION)
		return false;
	while (instruction.range.end - start < symbol->size) {
		if (!instruction_decode(program, instruction.range.end, &instruction))
			return false;
		array_add(&routine->nodes, instruction, NO_NODE, NO_NODE);
	}
	return true;
}

/* GCC moves unlikely paths away, into a part named after the function. */
static const struct symbol *cold_part(struct loaded_module *module, const struct symbol *function,
				      const struct routine *routine)
{
	AUTO_FREE char *name = must_format("%s" COLD, function->linkage_name);

	array_each(node, &routine->nodes) {
		const struct instruction *jump = &node->instruction;
		const struct symbol *symbol =
			jump->action == ACTION_JUMP || jump->action == ACTION_BRANCH
				? symbol_at(image_symbols(module->image),
					    jump->first.number - module->bias)
				: NULL;

		if (symbol && text_starts_with(symbol->linkage_name, name))
			return symbol;
	}
	return NULL;
}

/* The node that holds `address`, or NO_NODE. */
static uint32_t routine_node_at(const struct routine *routine, uint64_t address)
{
	const struct node *node = range_find(&routine->nodes, address);

	return node ? (uint32_t)(node - routine->nodes.items) : NO_NODE;
}

static void link_node(struct program *program, struct routine *routine, struct node *node)
{
	const struct instruction *instruction = &node->instruction;
	enum action action = instruction->action;
	bool jumps = action == ACTION_JUMP || action == ACTION_BRANCH;

	if (jumps && instruction->first.kind == ARGUMENT_CONSTANT)
		node->branch = routine_node_at(routine, instruction->first.number);
	if (node->branch != NO_NODE)
		routine->nodes.items[node->branch].is_join = true;
	node->leaves = action == ACTION_RETURN || (jumps && node->branch == NO_NODE);
	node->calls = action == ACTION_CALL || (jumps && node->branch == NO_NODE);
	if (node->calls)
		node->callee = instruction_callee(program, instruction, &(struct tracker){ 0 });
	if (action != ACTION_JUMP && action != ACTION_RETURN && action != ACTION_TRAP &&
	    !(action == ACTION_CALL && never_returns(node->callee.name)))
		node->next = routine_node_at(routine, instruction->range.end);
}

void routine_spread(const struct routine *routine, bool *marked, const bool *closed)
{
	AUTO_ARRAY ARRAY(uint32_t) waiting = { 0 };

	for (uint32_t i = 0; i < routine->nodes.count; i++)
		if (marked[i])
			array_add(&waiting, i);
	while (waiting.count) {
		uint32_t at = waiting.items[--waiting.count];
		const struct node *node = &routine->nodes.items[at];
		uint32_t ways[] = { node->next, node->branch };

		for (size_t i = 0; i < COUNT_OF(ways) && !(closed && closed[at]); i++) {
			if (ways[i] != NO_NODE && !marked[ways[i]]) {
				marked[ways[i]] = true;
				array_add(&waiting, ways[i]);
			}
		}
	}
}

/* What no known path reaches is a case of a switch, or the handler of an exception. */
static void find_entries(struct routine *routine, uint64_t start)
{
	AUTO_FREE bool *reached = must_alloc(routine->nodes.count, sizeof(bool));
	uint32_t first = routine->start = routine_node_at(routine, start);
	bool follows = false;

	reached[first] = routine->nodes.items[first].is_entry = true;
	routine_spread(routine, reached, NULL);
	array_each(node, &routine->nodes) {
		if (node->instruction.action == ACTION_NOTHING)
			continue;
		node->is_entry |= !reached[node - routine->nodes.items] && !follows;
		follows = node->next != NO_NODE;
	}
}

/* Values are followed only as far as the next place where paths meet. */
static void find_constant_arguments(struct program *program, struct routine *routine)
{
	struct tracker tracker = { 0 };

	array_each(node, &routine->nodes) {
		if (node->is_entry || node->is_join)
			tracker = (struct tracker){ 0 };
		for (unsigned i = 0; node->calls && i < ARGUMENT_REGISTERS; i++)
			node->arguments[i] = tracker_register(&tracker, argument_register(i));
		tracker_step(&tracker, program, &node->instruction);
		tracker.store_count = 0; /* another thread may write there too */
	}
}

static void build(struct program *program, struct loaded_module *module,
		  const struct symbol *function, struct routine *routine)
{
	bool whole = decode_part(program, module, function, routine);
	const struct symbol *cold = whole ? cold_part(module, function, routine) : NULL;

	if (!whole || (cold && !decode_part(program, module, cold, routine))) {
		array_free(&routine->nodes);
		return;
	}
	array_sort(&routine->nodes, range_compare);
	arena_adopt(&program->arena, routine->nodes.items);
	if (routine_node_at(routine, module->bias + function->address) == NO_NODE) {
		routine->nodes.count = 0;
		return;
	}
	array_each(node, &routine->nodes)
		link_node(program, routine, node);
	find_entries(routine, module->bias + function->address);
	find_constant_arguments(program, routine);
}

struct routine *routine_at(struct program *program, uint64_t address)
{
	struct loaded_module *module;
	const struct symbol *symbol = program_symbol_at(program, address, &module);
	const char *cold = symbol ? strstr(symbol->linkage_name, COLD) : NULL;

	if (cold) {
		AUTO_FREE char *name = must_format("%.*s", (int)(cold - symbol->linkage_name),
						   symbol->linkage_name);

		symbol = symbol_named(image_symbols(module->image), name);
	}
	if (!symbol)
		return NULL;

	struct routine *routine = map_get(&program->routines, module->bias + symbol->address);

	if (!routine) {
		routine = arena_alloc(&program->arena, sizeof(*routine));
		map_put(&program->routines, module->bias + symbol->address, routine);
		build(program, module, symbol, routine);
	}
	return routine_node_at(routine, address) == NO_NODE ? NULL : routine;
}

const struct node *routine_frame_node(struct program *program, const struct frame *frame,
				      struct routine **routine)
{
	*routine = routine_at(program, frame_lookup_pc(frame));
	return *routine ? range_find(&(*routine)->nodes, frame_lookup_pc(frame)) : NULL;
}

/* Goes over the instructions before the call again, from values that they did not change. */
struct maybe frame_call_argument(struct program *program, const struct frame *frame, unsigned index)
{
	struct routine *routine;
	const struct node *call = routine_frame_node(program, frame, &routine), *first = call;

	if (!call || !call->calls || frame_was_interrupted(frame))
		return (struct maybe){ 0 };
	if (call->arguments[index].known)
		return call->arguments[index];

	struct tracker start = tracker_at_frame(frame);

	while (call - first < LONGEST_REPLAY && !first->is_entry && !first->is_join &&
	       first > routine->nodes.items && !first[-1].calls &&
	       first[-1].instruction.first.kind != ARGUMENT_MEMORY) {
		start.known &= (uint16_t) ~(--first)->instruction.changes;

		struct tracker tracker = start;

		for (const struct node *node = first; node < call; node++)
			tracker_step(&tracker, program, &node->instruction);
		if (tracker_register(&tracker, argument_register(index)).known)
			return tracker_register(&tracker, argument_register(index));
	}
	return (struct maybe){ 0 };
}

const struct node *routine_tail_call(struct program *program, uint64_t function, bool *only)
{
	const struct routine *routine = routine_at(program, function);
	const struct node *found = NULL;

	*only = true;
	for (size_t i = 0; routine && i < routine->nodes.count; i++) {
		const struct node *node = &routine->nodes.items[i];

		if (!node->calls || !node->leaves)
			continue;
		if (!node->callee.name ||
		    (found && !text_equal(found->callee.name, node->callee.name)))
			return NULL;
		*only = !found;
		found = node;
	}
	return found;
}

void routine_visit_calls(struct program *program, const struct routine *routine, uint32_t start,
			 const struct tracker *tracker,
			 void (*visit)(void *context, const struct node *node,
				       const struct tracker *tracker),
			 void *context)
{
	struct path {
		uint32_t node;
		struct tracker tracker;
	};
	AUTO_ARRAY ARRAY(struct path) paths = { 0 };
	AUTO_FREE bool *visited = must_alloc(routine->nodes.count, sizeof(bool));

	array_add(&paths, start, *tracker);
	while (paths.count) {
		struct path path = paths.items[--paths.count];

		while (path.node != NO_NODE && !visited[path.node]) {
			const struct node *node = &routine->nodes.items[path.node];

			visited[path.node] = true;
			if (node->calls)
				visit(context, node, &path.tracker);
			tracker_step(&path.tracker, program, &node->instruction);
			if (node->branch != NO_NODE)
				array_add(&paths, node->branch, path.tracker);
			path.node = node->next;
		}
	}
}
