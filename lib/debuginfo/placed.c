#include "lib/debuginfo/placed.h"

#include "lib/debuginfo/dialect.h"
#include "lib/debuginfo/epiphany.h"

static void find_sections(const struct elf_file *file, range_list *out)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_flags & SHF_ALLOC &&
		    (header.sh_addr || file->machine == EM_EPIPHANY) && header.sh_size)
			array_add(out, header.sh_addr, header.sh_addr + header.sh_size);
}

/* For a driver that gives addresses to the symbols alone. */
static void find_functions(struct image *image, range_list *out)
{
	array_each(symbol, &image_symbols(image)->symbols)
		if (symbol->type == STT_FUNC && symbol->address && symbol->size)
			array_add(out, symbol->address, symbol->address + symbol->size);
}

static struct image *create_image(struct program *program, struct elf_file *file)
{
	struct finder finder = { &program->catalog->paths, program->snapshot, program->space };

	return *array_add(&program->catalog->images,
			  image_create(&finder, &(struct module){ .path = file->path }, file));
}

static void add_module(struct program *program, struct image *image)
{
	const struct dialect *dialect = program_dialect(program);
	struct module module = image->module;
	AUTO_ARRAY range_list ranges = { 0 };
	uint64_t bias = 0;

	find_sections(image->main, &ranges);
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
}

void placed_add_module(struct program *program, struct elf_file *file)
{
	add_module(program, create_image(program, file));
}

/* Many cores run one program, whose DWARF is then read once. */
static struct image *image_of(struct program *program, const struct kept_file *kept)
{
	uint64_t key = hash_number((uintptr_t)kept->source, kept->offset);
	struct image *image = map_get(&program->catalog->by_origin, key);

	if (image && image->main->origin.source == kept->source &&
	    image->main->origin.offset == kept->offset)
		return image;

	struct elf_file *file = elf_file_from_source(kept->path ?: "[kernel image]", kept->source,
						     kept->offset, kept->size);

	if (!file)
		return NULL;
	file->origin = (struct extent){ { 0, kept->size }, kept->source, kept->offset };
	image = create_image(program, file);
	map_put(&program->catalog->by_origin, key, image);
	return image;
}

void placed_add_images(struct program *program)
{
	size_t lost = 0;

	array_each(kept, &program->space->images) {
		struct image *image = image_of(program, kept);

		if (image)
			add_module(program, image);
		lost += !image;
	}
	if (lost)
		snapshot_add_problem(program->snapshot, "module", "take another snapshot",
				     "%zu images of GPU code are damaged or are not ELF", lost);
}
