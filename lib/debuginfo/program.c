#include "lib/debuginfo/program.h"

#include "lib/base/cancel.h"
#include "lib/base/text.h"
#include "lib/debuginfo/jit.h"
#include "lib/debuginfo/link_map.h"
#include "lib/debuginfo/placed.h"

#include <inttypes.h>
#include <string.h>

static uint64_t build_id_key(const struct module *module)
{
	return hash_bytes(0, module->build_id.data, module->build_id.size);
}

void catalog_free(struct catalog *catalog)
{
	array_each(image, &catalog->images)
		image_destroy(*image);
	array_free(&catalog->images);
	array_free(&catalog->paths.debug_directories);
	map_free(&catalog->by_build, NULL);
	map_free(&catalog->by_origin, NULL);
	free(catalog->cache);
	catalog->cache = NULL;
}

void catalog_detach(struct catalog *catalog)
{
	size_t kept = 0;

	map_free(&catalog->by_build, NULL);
	map_free(&catalog->by_origin, NULL);
	array_each(each, &catalog->images) {
		struct image *image = *each;

		if (image_detach(image)) {
			catalog->images.items[kept++] = image;
			map_put(&catalog->by_build, build_id_key(&image->module), image);
		} else {
			image_destroy(image);
		}
	}
	catalog->images.count = kept;
}

struct loaded_module *program_add_module(struct program *program, const struct module *module,
					 const struct range *ranges, size_t count)
{
	struct loaded_module *loaded = arena_alloc(&program->arena, sizeof(*loaded));

	loaded->module = *module;
	for (size_t i = 0; i < count; i++)
		array_add(&program->module_index, ranges[i], .value = program->modules.count);
	array_add(&program->modules, loaded);
	return loaded;
}

struct program *program_create(struct catalog *catalog, struct snapshot *snapshot,
			       const struct device *device, const struct space *space)
{
	struct program *program = NEW(struct program);

	*program = (struct program){ catalog, snapshot, device, space, arch_of(device) };
	array_each(module, &space->modules)
		program_add_module(program, module, &module->range, 1);
	range_index_finish(&program->module_index);
	if (!snapshot->executable && device == snapshot_host(snapshot) &&
	    snapshot_has_host(snapshot))
		link_map_add_modules(program);
	return program;
}

void program_destroy(struct program *program)
{
	array_free(&program->modules);
	array_free(&program->module_index);
	map_free(&program->routines, NULL);
	arena_free(&program->arena);
	program_forget_memory(program);
	free(program);
}

void program_find_all_modules(struct program *program)
{
	if (program->generated_sought)
		return;
	program->generated_sought = true;
	jit_add_modules(program);
	placed_add_images(program);
	range_index_finish(&program->module_index);
}

static struct loaded_module *known_module_at(const struct program *program, uint64_t address)
{
	const struct range_entry *entry = range_index_find(&program->module_index, address);

	return entry ? program->modules.items[entry->value] : NULL;
}

struct loaded_module *program_module_at(struct program *program, uint64_t address)
{
	struct loaded_module *module = known_module_at(program, address);

	if (module)
		return module;
	program_find_all_modules(program);
	return known_module_at(program, address);
}

struct loaded_module *program_main_module(struct program *program)
{
	array_each(module, &program->modules)
		if (text_equal((*module)->module.path, program->snapshot->executable))
			return *module;
	return NULL;
}

/* Without a build id, all that the search for its file goes by. */
static uint64_t build_key(const struct program *program, const struct module *module, bool *proves)
{
	const struct kept_file *kept =
		module->build_id.size ? NULL : space_kept_file(program->space, module);
	uint64_t key = hash_number(hash_text(0, module->path), module->deleted);
	uint8_t header[COMPARED_HEADER_SIZE];

	*proves = module->build_id.size || (kept && kept->checksum.known);
	if (module->build_id.size)
		return build_id_key(module);
	if (*proves)
		return hash_number(key, kept->checksum.value);
	return hash_bytes(
		key, header,
		memory_read(&program->space->memory, module->range.start, header, sizeof(header)));
}

static void load(struct program *program, struct loaded_module *loaded)
{
	struct catalog *catalog = program->catalog;
	const struct module *module = &loaded->module;
	struct finder finder = { &catalog->paths, program->snapshot, program->space };
	bool proves;
	uint64_t key = build_key(program, module, &proves);
	struct image *same = map_get(&catalog->by_build, key);

	if (same && bytes_equal(same->module.build_id, module->build_id)) {
		if (!same->finder.snapshot) { /* it was detached */
			same->finder = finder;
			same->module = *module;
		}
		loaded->image = same;
		loaded->verified = proves;
		return;
	}

	struct found_module found = finder_module(&finder, module);

	loaded->rejected = arena_adopt(&program->arena, found.rejected);
	loaded->verified = found.verified || !found.file;
	loaded->image = image_create(&finder, module, found.file);
	if (loaded->image)
		array_add(&catalog->images, loaded->image);
	if (loaded->image && (proves || (found.file && found.file->on_disk)))
		map_put(&catalog->by_build, key, loaded->image);
}

struct image *program_image(struct program *program, struct loaded_module *module)
{
	if (module && !module->sought) {
		module->sought = true;
		load(program, module);
		if (module->image)
			module->bias = module->module.range.start - module->image->first_address;
	}
	return module ? module->image : NULL;
}

struct places *program_places_at(struct program *program, uint64_t address)
{
	struct loaded_module *module = program_module_at(program, address);
	struct image *image = program_image(program, module);

	return image && !work_cancelled ? image_places_at(image, address - module->bias)
					: &unknown_places;
}

uint64_t program_symbol_in(struct program *program, struct loaded_module *module, const char *name,
			   bool only_exported)
{
	struct image *image = program_image(program, module);
	struct maybe value =
		image ? image_symbol_value(image, name, only_exported) : (struct maybe){ 0 };

	return value.known ? module->bias + value.value : 0;
}

const struct symbol *program_symbol_at(struct program *program, uint64_t address,
				       struct loaded_module **module)
{
	*module = program_module_at(program, address);

	struct image *image = program_image(program, *module);

	return image ? symbol_at(image_symbols(image), address - (*module)->bias) : NULL;
}

const char *program_symbol_name(struct program *program, uint64_t address)
{
	struct loaded_module *module = program_module_at(program, address);
	struct image *image = program_image(program, module);

	return image ? image_symbol_name(image, address - module->bias) : NULL;
}

char *program_describe_address(struct program *program, uint64_t address)
{
	struct loaded_module *module;
	const struct symbol *symbol = program_symbol_at(program, address, &module);
	struct arena scratch = { 0 };

	if (!symbol)
		return NULL;

	const char *name = demangle(&scratch, symbol->linkage_name, false);
	uint64_t offset = address - module->bias - symbol->address;
	char *text = offset ? must_format("%s+%#" PRIx64, name, offset) : must_copy(name);

	arena_free(&scratch);
	return text;
}

/* Values and frames lie close together, so one system call serves many small reads. */
static size_t read_cached(struct program *program, uint64_t address, void *data, size_t size)
{
	uint64_t start = round_down(address, CACHED_PAGE_SIZE), within = address - start;
	struct catalog *catalog = program->catalog;

	if (!catalog->cache)
		catalog->cache = must_alloc(CACHED_PAGES, sizeof(*catalog->cache));

	struct cached_page *page = &catalog->cache[start / CACHED_PAGE_SIZE % CACHED_PAGES];

	if (!page->size || page->address != start || page->program != program) {
		page->program = program;
		page->address = start;
		page->size =
			memory_read(&program->space->memory, start, page->bytes, CACHED_PAGE_SIZE);
	}
	if (within >= page->size)
		return memory_read(&program->space->memory, address, data, size);
	size = to_size(MIN(size, page->size - within));
	memcpy(data, page->bytes + within, size);
	return size;
}

/* The process may have changed writable data, so the file cannot answer for that. */
static size_t read_from_file(struct program *program, uint64_t address, void *data, size_t size)
{
	struct loaded_module *module = known_module_at(program, address);
	struct image *image = program_image(program, module);
	const struct mapping *mapping = range_find(&program->space->mappings, address);
	bool writable = true;

	if (!image || !image->main || (mapping && mapping->flags & MAPPING_WRITE))
		return 0;

	struct bytes bytes = elf_file_at_address(image->main, address - module->bias, &writable);

	size = to_size(writable ? 0
				: MIN(size, MIN(bytes.size,
						CACHED_PAGE_SIZE - address % CACHED_PAGE_SIZE)));
	if (size)
		memcpy(data, bytes.data, size);
	return size;
}

size_t program_read(struct program *program, uint64_t address, void *data, size_t size)
{
	size_t done = 0;

	size = to_size(MIN(size, UINT64_MAX - address));
	if (program->reads)
		range_list_add(program->reads, (struct range){ address, address + size });
	for (size_t got = 1; got && done < size; done += got) {
		uint8_t *into = (uint8_t *)data + done;

		got = size - done >= CACHED_PAGE_SIZE
			      ? memory_read(&program->space->memory, address + done, into,
					    size - done)
			      : read_cached(program, address + done, into, size - done);
		got = got ?: read_from_file(program, address + done, into, size - done);
	}
	return done;
}

void program_forget_memory(struct program *program)
{
	struct cached_page *cache = program->catalog->cache;

	for (size_t i = 0; cache && i < CACHED_PAGES; i++)
		if (cache[i].program == program)
			cache[i].program = NULL;
}

struct maybe program_read_number(struct program *program, uint64_t address, size_t size)
{
	uint8_t bytes[sizeof(uint64_t)];

	if (size > sizeof(bytes) || program_read(program, address, bytes, size) < size)
		return (struct maybe){ 0 };
	return known(bytes_to_number(bytes, size, program->device->encoding.big_endian));
}

struct maybe program_read_word(struct program *program, uint64_t address)
{
	return program_read_number(program, address, program->device->encoding.word_size);
}

bool program_read_text(struct program *program, uint64_t address, size_t limit, struct buffer *out)
{
	for (size_t done = 0; done <= limit;) {
		size_t wanted = MIN(limit + 1 - done, 256);
		char *piece = (char *)buffer_room(out, wanted);
		size_t got = program_read(program, address + done, piece, wanted);
		size_t length = strnlen(piece, got);

		out->size += MIN(length, limit - done);
		if (length < wanted)
			return length < got;
		done += length;
	}
	return false;
}
