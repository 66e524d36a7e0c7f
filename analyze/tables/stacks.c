/* Groups the lanes of all inputs by their call stacks. */
#include "analyze/table.h"
#include "lib/base/text.h"

#include <inttypes.h>

struct stack {
	int64_t id;
	const struct strand *example;
	const struct actor *last_member;
	int64_t threads, lanes;
	struct rank *ranks;
	struct stack *same_hash;
};

struct rank {
	uint64_t number;
	struct rank *next;
};

/* What makes a frame the same in another process, where the addresses differ. */
struct identity {
	const char *function, *file;
	uint64_t line; /* or, with no function, the offset in the module that `file` then names */
};

static struct identity identify(const struct call *call)
{
	const struct place *place = call->place;
	const struct module *module = call->module ? &call->module->module : NULL;

	if (call_function(call))
		return (struct identity){ call_function(call),
					  place->file
						  ?: module ? basename(module->path)
							    : NULL,
					  place->line };
	return (struct identity){ NULL, module ? module->path : NULL,
				  call->displaced
					  ? 0
					  : call->frame->pc - (module ? module->range.start : 0) };
}

static bool same_call(const struct call *a, const struct call *b)
{
	struct identity left = identify(a), right = identify(b);

	return left.line == right.line && text_equal(left.function, right.function) &&
	       text_equal(left.file, right.file);
}

static bool same_stack(const struct strand *a, const struct strand *b)
{
	if (a->calls.count != b->calls.count || !text_equal(a->trace->broken, b->trace->broken))
		return false;
	for (size_t i = 0; i < a->calls.count; i++)
		if (!same_call(&a->calls.items[i], &b->calls.items[i]))
			return false;
	return true;
}

static uint64_t hash_stack(const struct strand *strand)
{
	uint64_t hash = 0;

	array_each(call, &strand->calls)
		hash = hash_text(hash_number(hash, identify(call).line), call_function(call));
	return hash;
}

static void add_member(struct world *world, struct stack *stack, const struct actor *actor)
{
	struct maybe rank = actor->input->snapshot->rank;

	stack->threads += stack->last_member != actor;
	stack->last_member = actor;
	stack->lanes++;
	if (rank.known && (!stack->ranks || stack->ranks->number != rank.value))
		stack->ranks = arena_copy(&world->arena, &(struct rank){ rank.value, stack->ranks },
					  sizeof(struct rank));
}

static struct stack *find_stack(struct world *world, struct map *by_hash,
				const struct strand *strand)
{
	uint64_t hash = hash_stack(strand);
	struct stack *first = map_get(by_hash, hash), *stack = first;

	while (stack && !same_stack(stack->example, strand))
		stack = stack->same_hash;
	if (!stack) {
		stack = arena_alloc(&world->arena, sizeof(*stack));
		*stack = (struct stack){ (int64_t)world->stacks.count + 1, strand,
					 .same_hash = first };
		map_put(by_hash, hash, stack);
		array_add(&world->stacks, stack);
	}
	return stack;
}

static void group(struct world *world)
{
	struct map by_hash = { 0 };

	if (world->stacks.count)
		return;
	array_each(actor, &world->actors) {
		array_each(lane, &actor->thread->lanes) {
			struct strand *strand = lane_strand(world, actor, lane);

			strand->stack = strand->stack ?: find_stack(world, &by_hash, strand);
			add_member(world, strand->stack, actor);
		}
	}
	map_free(&by_hash, NULL);
}

static void describe_call(struct buffer *text, const struct call *call)
{
	struct identity identity = identify(call);

	if (!identity.function)
		buffer_format(text, "%s%s0x%" PRIx64, identity.file ?: "", identity.file ? "+" : "",
			      identity.line);
	else if (identity.file && identity.line)
		buffer_format(text, "%s at %s:%" PRIu64, identity.function, identity.file,
			      identity.line);
	else if (call->displaced)
		buffer_format(text, "%s (inactive)", identity.function);
	else if (call->module && !call->frame->signal_stub)
		buffer_format(text, "%s in %s", identity.function, call->module->module.path);
	else
		buffer_add_text(text, identity.function);
}

static char *describe_stack(const struct strand *strand)
{
	const struct call *calls = strand->calls.items;
	struct buffer text = { 0 };

	for (size_t i = 0, repeats; i < strand->calls.count; i += repeats) {
		for (repeats = 1; i + repeats < strand->calls.count &&
				  same_call(&calls[i], &calls[i + repeats]);)
			repeats++;
		buffer_add_text(&text, i ? "\n" : "");
		describe_call(&text, &calls[i]);
		if (repeats > 1)
			buffer_format(&text, " (%zu times)", repeats);
	}
	if (strand->trace->broken)
		buffer_format(&text, "%s(ends early: %s)", text.size ? "\n" : "",
			      strand->trace->broken);
	return buffer_text(&text);
}

static char *describe_ranks(const struct stack *stack)
{
	AUTO_ARRAY range_list runs = { 0 };

	for (const struct rank *rank = stack->ranks; rank; rank = rank->next)
		array_add(&runs, rank->number, rank->number + 1);
	return runs.count ? range_list_text(&runs) : NULL;
}

static struct rows list_stacks(const struct part *part)
{
	group(part->world);
	return ROWS_OF(&part->world->stacks);
}

static struct cell stack_cell(struct row *row, int column)
{
	const struct stack *stack = *(struct stack *const *)row->item;

	switch (column) {
	case stacks_stack:
		return cell_integer(stack->id);
	case stacks_text:
		return cell_text(arena_adopt(&row->scratch, describe_stack(stack->example)));
	case stacks_threads:
		return cell_integer(stack->threads);
	case stacks_lanes:
		return cell_integer(stack->lanes);
	default:
		return cell_text(arena_adopt(&row->scratch, describe_ranks(stack)));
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
	group(row->part->world);
	return cell_integer(lane_strand(row->part->world, row->part->actor, row->lane)->stack->id);
}

const struct table stack_members_table = { &stack_members_schema, PER_THREAD, 2, NULL,
					   member_cell,		  list_member };
