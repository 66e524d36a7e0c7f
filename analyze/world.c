#include "analyze/world.h"

#include "lib/debuginfo/unwind.h"

static struct program *program_of(const struct input *input, const struct space *space)
{
	array_each(program, &input->programs)
		if ((*program)->space == space)
			return *program;
	return NULL;
}

void world_add(struct world *world, struct snapshot *snapshot)
{
	struct input *input = NEW(struct input), **previous = array_last(&world->inputs);

	*input = (struct input){
		.id = (int64_t)world->inputs.count + 1,
		.snapshot = snapshot,
		.first_device = previous ? (*previous)->first_device +
						   (int64_t)(*previous)->snapshot->devices.count
					 : 1,
		.first_thread = world->actors.count,
	};
	array_add(&world->inputs, input);
	array_each(device, &snapshot->devices) {
		array_each(space, &(*device)->spaces)
			array_add(&input->programs,
				  program_create(&world->catalog, snapshot, *device, *space));
		array_each(thread, &(*device)->threads)
			array_add(&world->actors, (int64_t)world->actors.count + 1, input,
				  program_of(input, thread->space), thread);
	}
	input->thread_count = world->actors.count - input->first_thread;
}

struct actor *world_actor(struct world *world, int64_t id)
{
	return id >= 1 && (uint64_t)id <= world->actors.count ? &world->actors.items[id - 1] : NULL;
}

struct actor *input_actor(struct world *world, const struct input *input,
			  const struct thread *thread)
{
	return &world->actors
			.items[input->first_thread +
			       (size_t)(thread - snapshot_host(input->snapshot)->threads.items)];
}

int64_t input_device_id(const struct input *input, const struct device *device)
{
	int64_t index = 0;

	while (input->snapshot->devices.items[index] != device)
		index++;
	return input->first_device + index;
}

struct actor *actor_trace(struct actor *actor)
{
	if (!actor->traced)
		trace_unwind(&actor->trace, actor->program, actor->thread);
	actor->traced = true;
	return actor;
}

struct actor *actor_unwind(struct actor *actor)
{
	if (actor->unwound)
		return actor;
	actor->unwound = true;
	actor_trace(actor);
	array_each(frame, &actor->trace.frames) {
		struct loaded_module *module =
			program_module_at(actor->program, frame_lookup_pc(frame));
		struct places *places =
			frame->signal_stub
				? &unknown_places
				: program_places_at(actor->program, frame_lookup_pc(frame));

		for (size_t i = 0; i < places->count; i++)
			array_add(&actor->calls, frame, module, places, &places->items[i]);
	}
	return actor;
}

struct context actor_context(struct actor *actor, const struct call *call, struct arena *arena)
{
	struct context context = { actor->program, .thread = actor->thread, .trace = &actor->trace,
				   .arena = arena };

	if (call) {
		context.frame = call->frame;
		context.module = call->module;
		context.places = call->places;
		context.unit = call->places->unit;
	}
	return context;
}

const char *call_function(const struct call *call)
{
	return call->frame->signal_stub ? "<signal handler called>" : call->place->function;
}
