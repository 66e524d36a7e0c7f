#include "analyze/strands.h"

#include "lib/debuginfo/unwind.h"

static void add_calls(struct strand *strand, const struct frame *frame, bool displaced)
{
	struct program *program = strand->trace->program;
	struct loaded_module *module = program_module_at(program, frame_lookup_pc(frame));
	struct places *places = frame->signal_stub
					? &unknown_places
					: program_places_at(program, frame_lookup_pc(frame));

	for (size_t i = displaced ? places->count - 1 : 0; i < places->count; i++) {
		struct place *place = &places->items[i];

		if (displaced) {
			place = arena_copy(&program->arena, place, sizeof(*place));
			place->line = 0;
		}
		array_add(&strand->calls, frame, module, places, place,
			  (uint32_t)strand->calls.count,
			  (uint32_t)(frame - strand->trace->frames.items), displaced);
	}
}

static struct strand *add_strand(struct world *world, struct actor *actor,
				 const struct trace *trace, size_t first_frame)
{
	struct strand *strand = arena_alloc(&world->arena, sizeof(*strand));

	*strand = (struct strand){ trace, .first_frame = first_frame, actor->strands };
	actor->strands = strand;
	for (size_t i = first_frame == SIZE_MAX ? 0 : first_frame; i < trace->frames.count; i++)
		add_calls(strand, &trace->frames.items[i], i == first_frame);
	return strand;
}

static bool same_path(const struct lane_state *a, const struct lane_state *b)
{
	return a->pc == b->pc && a->call_depth == b->call_depth &&
	       a->caller_count == b->caller_count &&
	       (!a->caller_count ||
		!memcmp(a->callers, b->callers, a->caller_count * sizeof(*a->callers)));
}

static struct strand *own_strand(struct world *world, struct actor *actor, const struct lane *lane)
{
	const struct lane_state *own = lane->own;
	uint64_t key = hash_bytes(hash_number(own->pc, (uintptr_t)actor->program), own->callers,
				  own->caller_count * sizeof(*own->callers));
	struct strand *strand;

	for (; (strand = map_get(&world->strands, key)); key++)
		if (strand->trace->program == actor->program &&
		    same_path(strand->trace->lane->own, own))
			return strand;

	struct trace *trace = arena_alloc(&world->arena, sizeof(*trace));

	trace_unwind_lane(trace, actor->program, actor->thread, lane, &world->arena);
	strand = add_strand(world, actor, trace, SIZE_MAX);
	map_put(&world->strands, key, strand);
	return strand;
}

/* An inactive lane is in the innermost function whose call it took part in. */
static size_t innermost_entered(const struct trace *trace, const struct lane *lane)
{
	uint64_t active = thread_mask(trace->thread, true);

	for (size_t i = 1; i < trace->frames.count; i++) {
		uint64_t calling = trace->frames.items[i].calling_lanes;

		/* A mask that lacks an active lane is not the call's. */
		if (calling >> lane->number & 1 && !(active & ~calling))
			return i - 1;
	}
	return trace->frames.count - (trace->frames.count && !trace->broken);
}

struct strand *lane_strand(struct world *world, struct actor *actor, const struct lane *lane)
{
	if (lane->own)
		return own_strand(world, actor, lane);

	const struct trace *trace = &actor_trace(actor)->trace;
	size_t first_frame = lane->active ? SIZE_MAX : innermost_entered(trace, lane);

	for (struct strand *strand = actor->strands; strand; strand = strand->next)
		if (strand->first_frame == first_frame)
			return strand;
	return add_strand(world, actor, trace, first_frame);
}

void strand_free(struct strand *strand, const struct actor *actor)
{
	if (strand->trace != &actor->trace)
		free(strand->trace->frames.items);
	array_free(&strand->calls);
	array_free(&strand->locals);
}

struct context lane_context(struct actor *actor, const struct lane *lane, const struct call *call,
			    struct lane_trace *kept, struct arena *arena)
{
	struct context context = { actor->program, .thread = actor->thread, lane, &actor->trace,
				   .arena = arena };

	if (!call)
		return context;
	context.frame = call->frame;
	context.module = call->module;
	context.places = call->places;
	context.unit = call->places->unit;
	context.displaced = call->displaced;
	if (!lane->own || !kept)
		return context;
	if (kept->trace.lane != lane) {
		array_free(&kept->trace.frames);
		arena_reset(&kept->arena);
		trace_unwind_lane(&kept->trace, actor->program, actor->thread, lane, &kept->arena);
	}
	context.trace = &kept->trace;
	context.frame = &kept->trace.frames.items[call->frame_index];
	return context;
}

void lane_trace_free(struct lane_trace *kept)
{
	array_free(&kept->trace.frames);
	arena_free(&kept->arena);
}

const char *call_function(const struct call *call)
{
	return call->frame->signal_stub ? "<signal handler called>" : call->place->function;
}
