#include "analyze/world.h"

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
