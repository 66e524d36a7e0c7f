#include "lib/debuginfo/tls.h"

#include "lib/base/text.h"
#include "lib/debuginfo/link_map.h"

#include <string.h>

#define MOST_SLOT_LISTS 4096

/* glibc publishes where its private fields lie, for debuggers. */
struct tls_fields {
	struct maybe module_id, static_offset; /* in an entry of the link map */
	struct maybe slot_lists;	       /* the address of the pointer to the first */
};

static struct maybe find_symbol(struct program *program, const char *name)
{
	array_each(module, &program->modules) {
		const char *file = basename((*module)->module.path);
		bool likely = text_starts_with(file, "libc") || text_starts_with(file, "ld") ||
			      text_starts_with(file, "libpthread");
		struct image *image = likely ? program_image(program, *module) : NULL;
		const struct symbol *symbol =
			image ? symbol_named(image_symbols(image), name) : NULL;

		if (symbol)
			return known((*module)->bias + symbol->address);
	}
	return (struct maybe){ 0 };
}

/* A description is three 32-bit numbers: bits, count and offset. */
static struct maybe field_offset(struct program *program, const char *description)
{
	struct maybe address = find_symbol(program, description);

	return address.known ? program_read_number(program, address.value + 8, 4) : address;
}

static const struct tls_fields *find_fields(struct program *program)
{
	AUTO_ARRAY link_list entries = { 0 };

	if (program->tls_fields)
		return program->tls_fields;

	struct tls_fields *fields = program->tls_fields =
		arena_alloc(&program->arena, sizeof(*fields));
	struct maybe globals = find_symbol(program, "_rtld_global");
	struct maybe lists =
		field_offset(program, "_thread_db_rtld_global__dl_tls_dtv_slotinfo_list");

	fields->module_id = field_offset(program, "_thread_db_link_map_l_tls_modid");
	fields->static_offset = field_offset(program, "_thread_db_link_map_l_tls_offset");
	fields->slot_lists =
		(struct maybe){ globals.value + lists.value, globals.known && lists.known };
	link_map_read(program, &entries);
	array_each(entry, &entries) {
		struct loaded_module *module = program_module_at(program, entry->dynamic);

		if (module)
			module->link_entry = known(entry->address);
	}
	return fields;
}

/* When the module took its id. A thread's table from before then may describe an earlier owner. */
static struct maybe generation_of(struct program *program, const struct tls_fields *fields,
				  uint64_t id)
{
	uint64_t word = program->arch->word_size;
	uint64_t list = fields->slot_lists.known
				? program_read_word(program, fields->slot_lists.value).value
				: 0;

	for (unsigned i = 0; list && i < MOST_SLOT_LISTS; i++) {
		uint64_t length = program_read_word(program, list).value;

		if (id < length)
			return program_read_word(program, list + 2 * word * (1 + id));
		id -= length;
		list = program_read_word(program, list + word).value;
	}
	return (struct maybe){ 0 };
}

static enum status allocated_block(struct program *program, const struct tls_fields *fields,
				   uint64_t pointer, uint64_t id, uint64_t *ret)
{
	uint64_t entry_size = 2UL * program->arch->word_size;
	struct maybe table =
		program_read_word(program, pointer + (uint64_t)program->arch->tls.table_offset);
	struct maybe updated = program_read_word(program, table.value),
		     needed = generation_of(program, fields, id);

	if (!table.known || !updated.known || !needed.known)
		return fields->slot_lists.known ? STATUS_NOT_CAPTURED : STATUS_UNSUPPORTED;
	if (updated.value < needed.value)
		return STATUS_OPTIMIZED_OUT;

	struct maybe block = program_read_word(program, table.value + id * entry_size);

	*ret = block.value;
	/* A thread gets its block when it first uses one of the variables. */
	return !block.known			 ? STATUS_NOT_CAPTURED
	       : !block.value || block.value & 1 ? STATUS_OPTIMIZED_OUT
						 : STATUS_OK;
}

/* The ABI fixes where the program's own block lies. */
static uint64_t first_block(const struct tls_layout *layout, uint64_t pointer,
			    const GElf_Phdr *segment)
{
	uint64_t align = MAX(segment->p_align, 1), skew = segment->p_vaddr % align;

	if (layout->blocks_below)
		return pointer - round_up(segment->p_memsz + skew, align) + skew;
	return pointer + skew +
	       (layout->block_offset > 0 ? round_up((uint64_t)layout->block_offset, align)
					 : (uint64_t)layout->block_offset);
}

static enum status find_block(const struct context *context, const GElf_Phdr *segment,
			      uint64_t *ret)
{
	struct program *program = context->program;
	struct loaded_module *module = context->module;
	struct maybe pointer = context->thread ? thread_pointer(program->device, context->thread)
					       : (struct maybe){ 0 };

	if (!pointer.value)
		return STATUS_NOT_CAPTURED;

	const struct tls_layout *layout = &program->arch->tls;

	if (module == program_main_module(program)) {
		*ret = first_block(layout, pointer.value, segment);
		return STATUS_OK;
	}

	const struct tls_fields *fields = find_fields(program);

	if (!fields->module_id.known || !fields->static_offset.known)
		return STATUS_UNSUPPORTED;

	struct maybe id =
		program_read_word(program, module->link_entry.value + fields->module_id.value);
	struct maybe raw =
		program_read_word(program, module->link_entry.value + fields->static_offset.value);
	int64_t offset = sign_extend(raw.value, program->arch->word_size * 8U);

	if (!module->link_entry.known || !id.known || !raw.known)
		return STATUS_NOT_CAPTURED;
	if (offset <= 0)
		return allocated_block(program, fields, pointer.value, id.value, ret);
	*ret = pointer.value +
	       (uint64_t)(layout->blocks_below ? -offset : offset + MIN(layout->block_offset, 0));
	return STATUS_OK;
}

enum status tls_address(const struct context *context, uint64_t operand, bool indexed,
			uint64_t *ret)
{
	const struct loaded_module *module = context->module;
	GElf_Phdr segment;

	if (!module || !module->image ||
	    !elf_file_segment(image_headers(module->image), PT_TLS, &segment))
		return STATUS_UNSUPPORTED;

	bool is_offset = operand < segment.p_memsz,
	     is_address = indexed && operand - segment.p_vaddr < segment.p_memsz;
	enum status status =
		is_offset == is_address ? STATUS_UNSUPPORTED : find_block(context, &segment, ret);

	*ret += is_offset ? operand : operand - segment.p_vaddr;
	return status;
}
