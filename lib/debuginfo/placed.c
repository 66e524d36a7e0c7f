#include "lib/debuginfo/placed.h"

#include "lib/debuginfo/dialect.h"

static void find_sections(const struct elf_file *file, range_list *out)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_ALLOC &&
		    header.sh_addr && header.sh_size)
			array_add(out, header.sh_addr, header.sh_addr + header.sh_size);
}

/* For a driver that gives addresses to the symbols alone. */
static void find_functions(struct image *image, range_list *out)
{
	array_each(symbol, &image_symbols(image)->symbols)
		if (symbol->type == STT_FUNC && symbol->address && symbol->size)
			array_add(out, symbol->address, symbol->address + symbol->size);
}

struct loaded_module *placed_add_module(struct program *program, struct elf_file *file)
{
	const struct dialect *dialect = program_dialect(program);
	struct finder finder = { &program->catalog->paths, program->snapshot, program->space };
	struct module module = { .path = file->path };
	struct image *image =
		*array_add(&program->catalog->images, image_create(&finder, &module, file));
	AUTO_ARRAY range_list ranges = { 0 };
	uint64_t bias = 0;

	find_sections(file, &ranges);
	if (!ranges.count && dialect)
		find_functions(image, &ranges);
	array_sort(&ranges, range_compare);
	if (ranges.count && dialect && dialect->canonical)
		bias = dialect->canonical(array_last(&ranges)->start) - array_last(&ranges)->start;
	array_each(range, &ranges) {
		*range = (struct range){ range->start + bias, range->end + bias };
		module.range = (struct range){ ranges.items->start, range->end };
	}

	struct loaded_module *loaded =
		program_add_module(program, &module, ranges.items, ranges.count);

	*loaded = (struct loaded_module){ module, .sought = true, .verified = true, image, bias };
	return loaded;
}

void placed_add_images(struct program *program)
{
	size_t lost = 0;

	array_each(kept, &program->space->images) {
		struct elf_file *file = elf_file_from_source(
			kept->path ?: "[kernel image]", kept->source, kept->offset, kept->size);

		if (file)
			placed_add_module(program, file);
		lost += !file;
	}
	if (lost)
		snapshot_add_problem(program->snapshot, "module", "take another snapshot",
				     "%zu images of GPU code are damaged or are not ELF", lost);
}
