#include "analyze/world.h"

#include "analyze/call_tree.h"
#include "analyze/chapel.h"
#include "analyze/openmp.h"
#include "analyze/saved/reading.h"
#include "lib/base/text.h"
#include "lib/debuginfo/unwind.h"

const char *const detail_names[] = {
	[DETAIL_FUNCTION] = "function", [DETAIL_LINE] = "line", [DETAIL_ADDRESS] = "address"
};

enum detail detail_named(const char *name)
{
	enum detail detail = DETAIL_ADDRESS;

	while (detail && strcasecmp(name, detail_names[detail]) != 0)
		detail--;
	return detail;
}

static struct program *program_of(const struct input *input, const struct space *space)
{
	array_each(program, &input->programs)
		if ((*program)->space == space)
			return *program;
	return NULL;
}

void world_add(struct world *world, struct snapshot *snapshot)
{
	struct input *input = NEW(struct input);

	*input = (struct input){
		.id = ++world->counts[ID_SNAPSHOT],
		.snapshot = snapshot,
		.first_device = world->counts[ID_DEVICE] + 1,
		.first_kernel = world->counts[ID_KERNEL] + 1,
		.mpi = snapshot->rank.known ? MPI_MAYBE_LINKED_IN : MPI_UNUSED,
		.first_thread = world->actors.count,
		.recorded_problems = snapshot->problems.count,
	};
	array_add(&world->inputs, input);
	array_each(module, &snapshot_host_space(snapshot)->modules) {
		input->runs_opencl |= text_starts_with(basename(module->path), "libintelocl");
		if (input->mpi != MPI_AS_LIBRARY && module_is_mpi(module))
			input->mpi = MPI_AS_LIBRARY;
	}
	array_each(device, &snapshot->devices) {
		world->counts[ID_DEVICE]++;
		world->counts[ID_KERNEL] += (int64_t)(*device)->kernels.count;
		array_each(space, &(*device)->spaces)
			array_add(&input->programs,
				  program_create(&world->catalog, snapshot, *device, *space));
		array_each(thread, &(*device)->threads)
			array_add(&world->actors, (int64_t)world->actors.count + 1, input,
				  program_of(input, thread->space), thread);
	}
	input->thread_count = world->actors.count - input->first_thread;
	world->counts[ID_THREAD] = (int64_t)world->actors.count;
}

void world_add_saved(struct world *world, struct saved *saved)
{
	for (int kind = 0; kind < COUNTED_IDS; kind++) {
		saved->before[kind] = world->counts[kind];
		world->counts[kind] += saved->counts[kind];
	}
	array_add(&world->saved, saved);
}

static void free_actor(struct actor *actor)
{
	for (struct strand *strand = actor->strands; strand; strand = strand->next)
		strand_free(strand, actor);
	array_free(&actor->trace.frames);
	array_free(&actor->registers);
}

static void free_input(struct input *input)
{
	if (input->openmp)
		openmp_destroy(input->openmp);
	if (input->locale)
		locale_free(input->locale);
	array_each(program, &input->programs)
		program_destroy(*program);
	array_free(&input->programs);
	free(input);
}

/* Leaves the snapshots and databases to the caller. */
static void take_apart(struct world *world, snapshot_list *snapshots, saved_list *databases)
{
	array_each(actor, &world->actors)
		free_actor(actor);
	array_each(input, &world->inputs) {
		(*input)->snapshot->problems.count = (*input)->recorded_problems;
		array_add(snapshots, (*input)->snapshot);
		free_input(*input);
	}
	array_each(saved, &world->saved)
		map_free(&(*saved)->stacks, NULL);
	*databases = world->saved;
	if (world->call_tree)
		call_tree_destroy(world->call_tree);
	array_free(&world->actors);
	array_free(&world->inputs);
	map_free(&world->strands, NULL);
	map_free(&world->register_shapes, NULL);
	map_free(&world->notices, NULL);
	map_free(&world->sources, NULL);
	map_free(&world->directives, NULL);
	map_free(&world->pointers, NULL);
	free(world->unknown_name);
	arena_free(&world->arena);
	*world = (struct world){ world->catalog, .ompd = world->ompd, .detail = world->detail,
				 .unfolded = world->unfolded, .generation = world->generation + 1 };
}

void world_forget(struct world *world)
{
	AUTO_ARRAY snapshot_list snapshots = { 0 };
	AUTO_ARRAY saved_list databases = { 0 };

	take_apart(world, &snapshots, &databases);
	array_each(snapshot, &snapshots)
		world_add(world, *snapshot);
	array_each(saved, &databases)
		world_add_saved(world, *saved);
}

void world_empty(struct world *world)
{
	AUTO_ARRAY snapshot_list snapshots = { 0 };
	AUTO_ARRAY saved_list databases = { 0 };

	take_apart(world, &snapshots, &databases);
	catalog_detach(&world->catalog);
	array_each(snapshot, &snapshots)
		snapshot_destroy(*snapshot);
	array_each(saved, &databases)
		saved_close(*saved);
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

int64_t input_kernel_id(const struct input *input, const struct device *device,
			const struct kernel *kernel)
{
	size_t before = kernel->number;

	for (struct device *const *other = input->snapshot->devices.items; *other != device;
	     other++)
		before += (*other)->kernels.count;
	return input->first_kernel + (int64_t)before;
}

struct actor *actor_trace(struct actor *actor)
{
	if (actor->traced)
		return actor;
	actor->traced = true;
	trace_unwind(&actor->trace, actor->program, actor->thread);
	if (actor->input->mpi && actor->program == actor->input->programs.items[0])
		actor->mpi =
			trace_mpi_call(&actor->trace, actor->input->mpi == MPI_MAYBE_LINKED_IN);
	return actor;
}
