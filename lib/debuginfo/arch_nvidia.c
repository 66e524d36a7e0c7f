#include "lib/debuginfo/dialect.h"
#include "lib/debuginfo/nvidia.h"
#include "lib/debuginfo/ptx_registers.h"

#define WINDOW_SIZE (16 * MIB)

static const struct register_group registers[] = {
	{ "r", NVIDIA_REGISTER(CLASS_REGISTER, 0), LANE_REGISTERS, 0, 4, .count = 255 },
	{ "p", NVIDIA_REGISTER(CLASS_PREDICATE, 0), LANE_PREDICATES, 0, 4, .count = 8 },
	{ "ur", NVIDIA_REGISTER(CLASS_UNIFORM, 0), NVIDIA_UNIFORM_REGISTERS, 0, 4, .count = 255 },
	{ "up", NVIDIA_REGISTER(CLASS_UNIFORM_PREDICATE, 0), NVIDIA_UNIFORM_PREDICATES, 0, 4,
	  .count = 8 },
	{ "b", NO_DWARF, NVIDIA_BARRIERS, 0, 4, .count = 16 },
	{ 0 },
};

static enum memory_space space_of_class(uint64_t address_class)
{
	static const enum memory_space spaces[] = {
		[4] = SPACE_CONSTANT,  [5] = SPACE_GLOBAL, [6] = SPACE_LOCAL,
		[7] = SPACE_PARAMETER, [8] = SPACE_SHARED, [9 ... 11] = SPACE_UNKNOWN,
		[12] = SPACE_MEMORY,
	};

	return address_class < COUNT_OF(spaces) ? spaces[address_class] : SPACE_UNKNOWN;
}

static bool in_window(struct maybe window, uint64_t address)
{
	return window.known && address - window.value < WINDOW_SIZE;
}

static struct pointer resolve(const struct context *context, struct pointer pointer)
{
	const struct work_group *group = context->thread ? context->thread->group : NULL;
	const struct kernel *kernel = group ? group->kernel : NULL;

	if (pointer.space != SPACE_MEMORY)
		return pointer;
	if (kernel && in_window(kernel->shared_window, pointer.address))
		return (struct pointer){ SPACE_SHARED,
					 pointer.address - kernel->shared_window.value };
	if (kernel && in_window(kernel->local_window, pointer.address))
		return (struct pointer){ SPACE_LOCAL,
					 pointer.address - kernel->local_window.value };
	return (struct pointer){ SPACE_GLOBAL, pointer.address };
}

static const struct dialect dialect = {
	.space_of_class = space_of_class,
	.resolve = resolve,
	.read_virtual_register = ptx_register_read,
};

const struct arch arch_nvidia = {
	.name = "nvidia",
	.machine = EM_CUDA,
	.word_size = 8,
	.registers = registers,
	.sp = NVIDIA_REGISTER(CLASS_REGISTER, 1),
	.frame_pointer = NO_DWARF,
	.pc = NO_DWARF,
	.link = NVIDIA_REGISTER(CLASS_REGISTER, 20),
	.dialect = &dialect,
};
