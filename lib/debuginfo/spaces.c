#include "lib/debuginfo/spaces.h"

#include "lib/debuginfo/dialect.h"

static const char *const names[SPACE_UNKNOWN + 1] = {
	[SPACE_MEMORY] = "memory", [SPACE_GLOBAL] = "global", [SPACE_CONSTANT] = "constant",
	[SPACE_SHARED] = "shared", [SPACE_LOCAL] = "local",   [SPACE_PARAMETER] = "parameter",
};

const char *space_name(enum memory_space space)
{
	return names[space];
}

enum memory_space space_named(const char *name)
{
	enum memory_space space = SPACE_MEMORY;

	while (space < SPACE_UNKNOWN && strcasecmp(name, names[space]) != 0)
		space++;
	return space;
}

/* OpenCL's pointers name a space even on a CPU, which has only one. */
enum memory_space context_space_of_class(const struct context *context, uint64_t address_class)
{
	const struct dialect *dialect = program_dialect(context->program);

	return dialect ? dialect->space_of_class(address_class) : SPACE_MEMORY;
}

enum memory_space context_space_of_die(const struct context *context, Dwarf_Die *die)
{
	return program_dialect(context->program)
		       ? context_space_of_class(context, die_number(die, DW_AT_address_class).value)
		       : SPACE_MEMORY;
}

struct pointer context_resolve(const struct context *context, struct pointer pointer)
{
	const struct dialect *dialect = program_dialect(context->program);

	return dialect ? dialect->resolve(context, pointer) : pointer;
}

static size_t read_local(const struct lane_state *lane, uint64_t address, void *data, size_t size)
{
	uint64_t within = address - lane->local_start;

	if (within >= lane->local.size)
		return 0;
	size = to_size(MIN(size, lane->local.size - within));
	memcpy(data, lane->local.data + within, size);
	return size;
}

size_t context_read(const struct context *context, enum memory_space space, uint64_t address,
		    void *data, size_t size)
{
	struct pointer at = context_resolve(context, (struct pointer){ space, address });
	const struct work_group *group = context->thread ? context->thread->group : NULL;
	const struct lane_state *lane = context->lane ? context->lane->own : NULL;

	switch (at.space) {
	case SPACE_SHARED:
		return group ? memory_read(&group->shared, at.address, data, size) : 0;
	case SPACE_PARAMETER:
		return group && group->kernel
			       ? memory_read(&group->kernel->parameters, at.address, data, size)
			       : 0;
	case SPACE_LOCAL:
		return lane ? read_local(lane, at.address, data, size) : 0;
	case SPACE_UNKNOWN:
		return 0;
	default:
		return program_read(context->program, at.address, data, size);
	}
}
