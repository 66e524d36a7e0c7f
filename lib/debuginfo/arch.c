#include "lib/debuginfo/arch.h"

#include "lib/base/text.h"

#include <errno.h>

static const struct arch *const architectures[] = {
	&arch_x86_64, &arch_i386,    &arch_aarch64, &arch_arm,	   &arch_ppc64,
	&arch_s390x,  &arch_riscv64, &arch_nvidia,  &arch_intelgt, &arch_epiphany,
};

const struct arch *arch_of(const struct device *device)
{
	for (size_t i = 0; i < COUNT_OF(architectures); i++)
		if (architectures[i]->machine == device->machine &&
		    architectures[i]->word_size == device->encoding.word_size)
			return architectures[i];
	return NULL;
}

const char *arch_name(const struct device *device)
{
	const struct arch *arch = arch_of(device);

	if (arch == &arch_ppc64 && !device->encoding.big_endian)
		return "ppc64le";
	return arch ? arch->name : NULL;
}

bool arch_is_syscall(const struct arch *arch, struct bytes code)
{
	return bytes_equal(code, arch->syscall_code[0]) || bytes_equal(code, arch->syscall_code[1]);
}

bool syscall_was_waiting(const char *name, int64_t result)
{
	/* clone and its like start again if a signal is pending, though they never sleep. */
	if (result == RESTART_NOINTR)
		return text_starts_with(name, "futex");
	return is_restart_result(result) || result == -EINTR;
}

struct bytes register_set_slice(const struct thread *thread, uint32_t set, size_t offset,
				size_t size)
{
	struct cursor cursor = { thread_registers(thread, set) };

	cursor_take(&cursor, offset);
	return cursor_take(&cursor, size);
}

static bool is_per_lane(const struct register_group *group)
{
	return group->set == LANE_REGISTERS || group->set == LANE_PREDICATES;
}

struct bytes register_group_bytes(const struct register_group *group, unsigned index,
				  const struct thread *thread, const struct lane *lane)
{
	const struct register_set *set =
		is_per_lane(group) ? NULL : thread_register_set(thread, group->set);
	struct bytes all = set ? set->bytes : (struct bytes){ 0 };
	size_t size = group->size ?: set ? set->width ?: all.size : 0;
	size_t offset = group->offset * (group->size ? 1 : size) + index * (group->stride ?: size);

	if (is_per_lane(group) && lane && lane->own)
		all = group->set == LANE_REGISTERS ? lane->own->registers : lane->own->predicates;
	return size && offset + size <= all.size ? (struct bytes){ all.data + offset, size }
						 : (struct bytes){ 0 };
}

void arch_list_registers(const struct device *device, const struct thread *thread,
			 const struct lane *lane, struct arena *arena, register_list *out)
{
	const struct arch *arch = arch_of(device);

	if (!arch)
		return;
	for (const struct register_group *group = arch->registers; group->name; group++) {
		for (unsigned i = 0;
		     i < (group->count ?: 1U) && is_per_lane(group) == (lane != NULL); i++) {
			struct bytes bytes = register_group_bytes(group, i, thread, lane);

			if (!bytes.size)
				break;
			array_add(out,
				  group->count ? arena_format(arena, "%s%u", group->name,
							      group->first + i)
					       : group->name,
				  group->dwarf == NO_DWARF ? NO_DWARF : group->dwarf + (int)i,
				  bytes, group, i);
		}
	}
	if (arch->add_composite_registers && !lane)
		arch->add_composite_registers(thread, arena, out);
}

struct bytes lane_register_bytes(const struct arch *arch, const struct thread *thread,
				 const struct lane *lane, int dwarf)
{
	struct bytes bytes = { 0 };

	/* Devices of one architecture may keep a register in different sets. */
	for (const struct register_group *group = arch->registers; group->name && !bytes.size;
	     group++)
		if (group->dwarf != NO_DWARF && dwarf >= group->dwarf &&
		    dwarf < group->dwarf + (group->count ?: 1))
			bytes = register_group_bytes(group, (unsigned)(dwarf - group->dwarf),
						     thread, lane);
	return !bytes.size && arch->derived_register ? arch->derived_register(thread, dwarf)
						     : bytes;
}

static struct maybe number_of(const struct device *device, struct bytes bytes)
{
	return (struct maybe){ bytes_to_number(bytes.data, bytes.size, device->encoding.big_endian),
			       bytes.size != 0 };
}

struct maybe thread_named_register(const struct device *device, const struct thread *thread,
				   const char *name)
{
	for (const struct register_group *group = arch_of(device)->registers; group->name; group++)
		if (text_equal(group->name, name))
			return number_of(device, register_group_bytes(group, 0, thread, NULL));
	return (struct maybe){ 0 };
}

struct maybe thread_numbered_register(const struct device *device, const struct thread *thread,
				      int dwarf)
{
	return number_of(device, arch_register_bytes(arch_of(device), thread, dwarf));
}

struct maybe thread_pc(const struct device *device, const struct thread *thread)
{
	const struct arch *arch = arch_of(device);

	if (thread->pc.known || !arch)
		return thread->pc;
	return arch->program_counter ? arch->program_counter(thread)
				     : thread_named_register(device, thread, arch->pc_name);
}

struct maybe lane_pc(const struct device *device, const struct thread *thread,
		     const struct lane *lane)
{
	if (lane->own)
		return (struct maybe){ lane->own->pc, lane->own->pc != 0 };
	return lane->active ? thread_pc(device, thread) : (struct maybe){ 0 };
}

struct maybe thread_sp(const struct device *device, const struct thread *thread)
{
	const struct arch *arch = arch_of(device);

	return thread->sp.known || !arch ? thread->sp
					 : thread_numbered_register(device, thread, arch->sp);
}

struct maybe thread_pointer(const struct device *device, const struct thread *thread)
{
	const struct arch *arch = arch_of(device);

	if (thread->pointer.known || !arch)
		return thread->pointer;
	return arch->thread_pointer
		       ? arch->thread_pointer(thread)
		       : thread_named_register(device, thread, arch->thread_pointer_name);
}
