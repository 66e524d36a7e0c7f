#include "lib/debuginfo/image.h"

#include "lib/debuginfo/units.h"

#include <lzma.h>

#define MINI_DEBUG_LIMIT (256 * MIB)
/* With DWARF only a few addresses, such as _start, need a symbol, and sorting them all takes long.
 */
#define SCANS_BEFORE_SORTING 4

struct elf_file *image_headers(const struct image *image)
{
	return image->main ?: image->debug;
}

struct image *image_create(const struct finder *finder, const struct module *module,
			   struct elf_file *main)
{
	struct image *image = NEW(struct image);
	GElf_Phdr first;

	*image = (struct image){ .finder = *finder, .module = *module, .main = main };
	if (!main && !image_dwarf_file(image)) {
		image_destroy(image);
		return NULL;
	}
	/* A debug file's offsets mean nothing, but its first segment starts on the first page. */
	if (elf_file_segment(image_headers(image), PT_LOAD, &first))
		image->first_address = main ? first.p_vaddr - first.p_offset
					    : round_down(first.p_vaddr, MAX(first.p_align, 1));
	return image;
}

void image_destroy(struct image *image)
{
	array_free(&image->eh_frame.index);
	array_free(&image->debug_frame.index);
	array_free(&image->separate_debug_frame.index);
	array_each(unit, &image->units)
		unit_free(*unit);
	array_free(&image->units);
	array_free(&image->unit_index);
	array_free(&image->globals);
	map_free(&image->places, NULL);
	map_free(&image->frame_rules, NULL);
	map_free(&image->signal_stubs, NULL);
	map_free(&image->types, NULL);
	map_free(&image->children, NULL);
	map_free(&image->expressions, NULL);
	map_free(&image->calls, NULL);
	map_free(&image->entities, NULL);
	map_free(&image->address_slots, NULL);
	map_free(&image->symbol_values, NULL);
	map_free(&image->slot_names, NULL);
	map_free(&image->imports, NULL);
	array_free(&image->line_index);
	map_free(&image->ptx_functions, NULL);
	map_free(&image->ptx_homes, NULL);
	symbol_table_free(&image->symbols);
	elf_file_close(image->main);
	elf_file_close(image->debug);
	elf_file_close(image->shared_dwarf);
	elf_file_close(image->mini);
	arena_free(&image->arena);
	free(image);
}

bool image_detach(struct image *image)
{
	if (!image->finder.snapshot || !image->module.build_id.size || !image->main ||
	    !image->main->on_disk)
		return false;
	/* Its debug files may be among these. */
	array_each(kept, &image->finder.space->files)
		if (kept->size && !kept->address)
			return false;
	image->finder = (struct finder){ 0 };
	image->module = (struct module){ .build_id = elf_file_build_id(image->main) };
	return true;
}

struct elf_file *image_dwarf_file(struct image *image)
{
	if (image->main && image->finder.paths->without_dwarf)
		return NULL;
	if (image->main && elf_file_has_dwarf(image->main))
		return image->main;
	if (!image->debug_sought)
		image->debug = finder_debug_file(&image->finder, &image->module, image->main);
	image->debug_sought = true;
	return image->debug;
}

static void attach_shared_dwarf(struct image *image, struct elf_file *user)
{
	struct cursor link = { elf_file_section(user, SHARED_DWARF_LINK) };
	const char *name = cursor_text(&link);

	if (!name || !link.left.size)
		return;
	image->shared_dwarf = finder_shared_dwarf(&image->finder, user, name, link.left);
	if (image->shared_dwarf && elf_file_dwarf(image->shared_dwarf)) {
		dwarf_setalt(image->dwarf, image->shared_dwarf->dwarf);
	} else {
		image->lacks = name;
		image->dwarf = NULL;
	}
}

Dwarf *image_dwarf(struct image *image)
{
	struct elf_file *file = image->dwarf_opened ? NULL : image_dwarf_file(image);

	image->dwarf_opened = true;
	if (file && (image->dwarf = elf_file_dwarf(file)))
		attach_shared_dwarf(image, file);
	return image->dwarf;
}

/* MiniDebugInfo: a small ELF file of symbols, packed with xz into a section. */
static struct elf_file *open_mini_debug_info(struct elf_file *main)
{
	struct bytes packed = elf_file_section(main, ".gnu_debugdata");
	lzma_stream stream = { .next_in = packed.data, .avail_in = packed.size };
	struct buffer plain = { 0 };

	if (!packed.size)
		return NULL;
	for (lzma_ret status = lzma_stream_decoder(&stream, MINI_DEBUG_LIMIT, 0);
	     status == LZMA_OK && plain.size < MINI_DEBUG_LIMIT;
	     plain.size = to_size(stream.total_out)) {
		stream.avail_out = 64 * KIB;
		stream.next_out = buffer_room(&plain, stream.avail_out);
		status = lzma_code(&stream, LZMA_FINISH);
	}
	lzma_end(&stream);
	return elf_file_from_memory(main->path, plain.data, plain.size);
}

static void read_symbols(struct image *image, struct maybe near, struct symbol_table *table)
{
	if (!image->mini && image->main && !elf_file_find_section(image->main, ".symtab") &&
	    !image_dwarf_file(image))
		image->mini = open_mini_debug_info(image->main);

	struct elf_file *files[] = { image->main, image->debug, image->mini };

	symbol_table_read(table, files, COUNT_OF(files), near, &image->arena);
}

struct symbol_table *image_symbols(struct image *image)
{
	if (!image->symbols_read)
		read_symbols(image, (struct maybe){ 0 }, &image->symbols);
	image->symbols_read = true;
	return &image->symbols;
}

const char *image_symbol_name(struct image *image, uint64_t address)
{
	struct symbol_table nearby = { 0 }, *table = &nearby;

	if (image->symbols_read || image->symbol_scans++ >= SCANS_BEFORE_SORTING)
		table = image_symbols(image);
	else
		read_symbols(image, known(address), &nearby);

	const struct symbol *symbol = symbol_at(table, address);
	const char *name = symbol ? symbol->linkage_name : NULL;

	symbol_table_free(&nearby);
	return name;
}

struct maybe image_symbol_value(struct image *image, const char *name, bool only_exported)
{
	uint64_t key = hash_text(only_exported, name);
	struct maybe *value = map_get(&image->symbol_values, key);
	GElf_Sym symbol;

	if (!value) {
		value = arena_alloc(&image->arena, sizeof(*value));
		if (elf_file_find_symbol(image_headers(image), name, only_exported, &symbol))
			*value = known(symbol.st_value);
		map_put(&image->symbol_values, key, value);
	}
	return *value;
}
