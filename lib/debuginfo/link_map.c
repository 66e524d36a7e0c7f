#include "lib/debuginfo/link_map.h"

#include "lib/base/text.h"
#include "lib/snapshot/modules.h"

#include <limits.h>

#define MOST_DYNAMIC_ENTRIES 1024

static struct maybe find_debug_record(struct program *program)
{
	struct loaded_module *main = program_main_module(program);
	struct image *image = program_image(program, main);
	uint64_t word = program->device->encoding.word_size;
	GElf_Phdr dynamic;

	if (!image || !elf_file_segment(image_headers(image), PT_DYNAMIC, &dynamic))
		return (struct maybe){ 0 };
	for (uint64_t i = 0; i < MOST_DYNAMIC_ENTRIES; i++) {
		uint64_t entry = main->bias + dynamic.p_vaddr + 2 * word * i;
		uint64_t tag = program_read_word(program, entry).value;

		if (tag == DT_DEBUG)
			return program_read_word(program, entry + word);
		if (tag == DT_NULL)
			break;
	}
	return (struct maybe){ 0 };
}

void link_map_read(struct program *program, link_list *out)
{
	uint64_t word = program->device->encoding.word_size,
		 record = find_debug_record(program).value;
	uint64_t next = record ? program_read_word(program, record + word).value : 0;

	/* Each entry points back, which rules out a loop. */
	for (uint64_t previous = 0;
	     next && out->count < MOST_MODULES &&
	     program_read_word(program, next + 4 * word).value == previous;) {
		array_add(out, next, program_read_word(program, next).value,
			  program_read_word(program, next + word).value,
			  program_read_word(program, next + 2 * word).value);
		previous = next;
		next = program_read_word(program, next + 3 * word).value;
	}
}

static struct range loaded_range(const struct elf_file *file, uint64_t bias)
{
	struct range range = { UINT64_MAX, 0 };
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD) {
			range.start = MIN(range.start, bias + segment.p_vaddr - segment.p_offset);
			range.end = MAX(range.end, bias + segment.p_vaddr + segment.p_memsz);
		}
	}
	return range;
}

static void add_module(struct program *program, const char *path, struct range range)
{
	struct module module = { range, path };
	struct module_header header;

	if (module_header_read(&program->space->memory, range.start, &header))
		module.build_id =
			module_build_id(&program->space->memory, &header, &program->arena);
	program_add_module(program, &module, &range, range.start < range.end);
}

static const char *read_path(struct program *program, uint64_t address)
{
	AUTO_BUFFER path = { 0 };

	if (!program_read_text(program, address, PATH_MAX, &path) || !path.size)
		return NULL;
	return arena_text(&program->snapshot->arena, buffer_text(&path));
}

static void add_program(struct program *program, const struct finder *finder)
{
	struct snapshot *snapshot = program->snapshot;
	const char *chosen = finder->paths->executable;
	const char *path =
		chosen ?: read_path(program, snapshot_auxv_entry(snapshot, AT_EXECFN).value);
	struct elf_file *file = chosen ? elf_file_open(path)
				: path ? finder_plain(finder, path)
				       : NULL;
	struct maybe entry = snapshot_auxv_entry(snapshot, AT_ENTRY);
	GElf_Ehdr header;

	snapshot->executable = path;
	if (file && entry.known && gelf_getehdr(file->elf, &header)) {
		uint64_t bias = entry.value - header.e_entry;
		bool plausible = header.e_type == ET_DYN ? bias % (4 * KIB) == 0 : !bias;

		if (plausible && header.e_phnum == snapshot_auxv_entry(snapshot, AT_PHNUM).value)
			add_module(program, path, loaded_range(file, bias));
	}
	range_index_finish(&program->module_index);
	if (!program_main_module(program))
		snapshot_add_problem(
			snapshot, "module", "give the program's own build with --exe",
			file ? "%s is not the program that the core came from"
			     : "the core does not list its files, and %s was not found",
			path ?: "its program");
	elf_file_close(file);
}

static void add_library(struct program *program, const struct finder *finder,
			const struct link_entry *entry, const char *path)
{
	struct elf_file *file = finder_plain(finder, path);
	GElf_Phdr dynamic;

	/* With no build id to go by, the place of its dynamic section must at least agree. */
	if (file && elf_file_segment(file, PT_DYNAMIC, &dynamic) &&
	    entry->bias + dynamic.p_vaddr == entry->dynamic)
		add_module(program, path, loaded_range(file, entry->bias));
	else if (text_starts_with(path, "/"))
		snapshot_add_problem(program->snapshot, "module",
				     "give a copy of the machine's files with --sysroot", "%s: %s",
				     path, file ? "the file here is another build" : "not found");
	elf_file_close(file);
}

void link_map_add_modules(struct program *program)
{
	struct finder finder = { &program->catalog->paths, program->snapshot, program->space };
	AUTO_ARRAY link_list entries = { 0 };
	AUTO_ARRAY text_list paths = { 0 };

	add_program(program, &finder);
	link_map_read(program, &entries);
	/* Memory cannot be read while the index of modules is unfinished. */
	array_each(entry, &entries)
		array_add(&paths, range_index_find(&program->module_index, entry->dynamic)
					  ? NULL
					  : read_path(program, entry->name));
	for (size_t i = 0; i < paths.count; i++)
		if (paths.items[i])
			add_library(program, &finder, &entries.items[i], paths.items[i]);
	range_index_finish(&program->module_index);
}

static bool is_address_slot(const struct program *program, uint64_t type)
{
	switch (program->device->machine) {
	case EM_X86_64:
	case EM_386:
		return type == R_X86_64_GLOB_DAT;
	case EM_AARCH64:
		return type == R_AARCH64_GLOB_DAT;
	case EM_ARM:
		return type == R_ARM_GLOB_DAT;
	case EM_PPC64:
		return type == R_PPC64_GLOB_DAT || type == R_PPC64_ADDR64;
	case EM_S390:
		return type == R_390_GLOB_DAT;
	case EM_RISCV:
		return type == R_RISCV_64;
	default:
		return false;
	}
}

static bool next_relocation(Elf_Data *data, int index, GElf_Rela *ret)
{
	GElf_Rel plain;

	if (data->d_type == ELF_T_RELA)
		return gelf_getrela(data, index, ret);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*ret = (GElf_Rela){ plain.r_offset, plain.r_info };
	return true;
}

static void index_relocations(const struct program *program, struct image *image, Elf_Scn *section)
{
	Elf *elf = image->main->elf;
	Elf_Data *relocations = elf_getdata(section, NULL);
	GElf_Shdr header, table;
	GElf_Rela relocation;
	GElf_Sym symbol;

	if (!relocations || !gelf_getshdr(section, &header) ||
	    !gelf_getshdr(elf_getscn(elf, header.sh_link), &table))
		return;

	Elf_Data *symbols = elf_getdata(elf_getscn(elf, header.sh_link), NULL);

	for (int i = 0; next_relocation(relocations, i, &relocation); i++) {
		char *name =
			!relocation.r_addend && GELF_R_SYM(relocation.r_info) &&
					gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info),
						    &symbol)
				? elf_strptr(elf, table.sh_link, symbol.st_name)
				: NULL;

		if (!name)
			continue;
		map_put(&image->imports, hash_text(0, name), name);
		if (is_address_slot(program, GELF_R_TYPE(relocation.r_info)))
			map_put(&image->address_slots, hash_text(0, name),
				arena_copy(&image->arena, &relocation.r_offset, sizeof(uint64_t)));
		/* Any other word that starts as a function's address is the program's to change. */
		if (is_address_slot(program, GELF_R_TYPE(relocation.r_info)) ||
		    (program->arch == &arch_x86_64 &&
		     GELF_R_TYPE(relocation.r_info) == R_X86_64_JUMP_SLOT))
			map_put(&image->slot_names, relocation.r_offset, name);
	}
}

static struct image *with_slots(const struct program *program, struct image *image)
{
	static const char *const sections[] = { ".rela.dyn", ".rel.dyn", ".rela.plt" };

	for (size_t i = 0; !image->address_slots_indexed && image->main && i < COUNT_OF(sections);
	     i++)
		index_relocations(program, image, elf_file_find_section(image->main, sections[i]));
	image->address_slots_indexed = true;
	return image;
}

const char *link_map_slot_name(struct program *program, struct loaded_module *module, uint64_t slot)
{
	return map_get(&with_slots(program, module->image)->slot_names, slot - module->bias);
}

bool link_map_imports(struct program *program, struct loaded_module *module, const char *name)
{
	return map_get(&with_slots(program, module->image)->imports, hash_text(0, name));
}

struct maybe link_map_bound_address(struct program *program, struct loaded_module *module,
				    const char *name)
{
	struct image *image = with_slots(program, module->image);
	const uint64_t *slot = map_get(&image->address_slots, hash_text(0, name));
	struct maybe bound =
		slot ? program_read_word(program, module->bias + *slot) : (struct maybe){ 0 };

	if (bound.value)
		return bound;

	/* A library that never uses its variable has no slot, but the program may have copied it.
	 */
	struct loaded_module *main = program_main_module(program);
	const struct symbol *copy = program_image(program, main)
					    ? symbol_named(image_symbols(main->image), name)
					    : NULL;

	return copy && copy->exported ? known(main->bias + copy->address) : (struct maybe){ 0 };
}
