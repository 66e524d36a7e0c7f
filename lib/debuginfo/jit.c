#include "lib/debuginfo/jit.h"

#include "lib/debuginfo/placed.h"
#include "lib/debuginfo/relocate.h"

#include <inttypes.h>

#define DESCRIPTOR "__jit_debug_descriptor"
#define MOST_OBJECTS 1000000
#define OBJECT_LIMIT (1024 * MIB)
#define ALL_OBJECTS_LIMIT (4096 * MIB)

void jit_find_lists(struct program *program, address_list *out)
{
	array_each(module, &program->modules) {
		uint64_t list = program_symbol_in(program, *module, DESCRIPTOR, false);

		if (list)
			array_add(out, list);
	}
}

void jit_read_list(struct program *program, uint64_t list, range_list *objects)
{
	uint64_t word = program->device->encoding.word_size;
	/* The size is 64 bits wide, and aligned as such everywhere but on i386. */
	uint64_t size_at = program->arch == &arch_i386 ? 3 * word : round_up(3 * word, 8);
	uint64_t entry = program_read_word(program, list + 8 + word).value;

	/* Each entry points back, which rules out a loop. */
	for (uint64_t previous = 0; entry && objects->count < MOST_OBJECTS &&
				    program_read_word(program, entry + word).value == previous;) {
		uint64_t start = program_read_word(program, entry + 2 * word).value;
		uint64_t size = program_read_number(program, entry + size_at, 8).value;

		if (size && size <= OBJECT_LIMIT && start <= UINT64_MAX - size)
			array_add(objects, start, start + size);
		previous = entry;
		entry = program_read_word(program, entry).value;
	}
}

/* `room` is what more may be copied. Objects that pass the size of the memory must overlap. */
static bool add_object(struct program *program, struct range object, uint64_t *room)
{
	if (range_size(object) > *room || !range_find(&program->space->memory, object.end - 1) ||
	    program_read_number(program, object.start, 1).value != ELFMAG0)
		return false;
	*room -= range_size(object);

	uint8_t *data = must_resize(NULL, range_size(object), 1);
	const char *path = arena_format(&program->arena, "[jit %#" PRIx64 "]", object.start);
	size_t size = memory_read(&program->space->memory, object.start, data,
				  to_size(range_size(object)));
	struct elf_file *file =
		elf_file_from_memory(path, data, size == range_size(object) ? size : 0);

	if (!file)
		return false;
	elf_file_relocate(file);
	placed_add_module(program, file);
	return true;
}

void jit_add_modules(struct program *program)
{
	AUTO_ARRAY address_list lists = { 0 };
	AUTO_ARRAY range_list objects = { 0 };
	size_t lost = 0;

	jit_find_lists(program, &lists);
	array_each(list, &lists)
		jit_read_list(program, *list, &objects);

	uint64_t room = MIN(extents_stored_size(&program->space->memory), ALL_OBJECTS_LIMIT);

	array_each(object, &objects)
		lost += !add_object(program, *object, &room);
	if (lost)
		snapshot_add_problem(
			program->snapshot, "module", "take a full snapshot",
			"%zu objects of generated code are missing, too large or not ELF", lost);
}
