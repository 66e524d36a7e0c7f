#include "lib/debuginfo/finder.h"

#include "lib/base/text.h"
#include "lib/debuginfo/debuginfod.h"

#include <elfutils/libdwelf.h>
#include <libdeflate.h>
#include <libgen.h>
#include <string.h>

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"
#define MEMORY_IMAGE_LIMIT (2048 * MIB)
/* By how much such an image may pass the size of all the memory that it is made from. */
#define UNMAPPED_SLACK (16 * MIB)

/* What makes a file the right one, strongest first, and the state of the search for it. */
struct search {
	const struct finder *finder;
	struct bytes build_id;
	struct maybe checksum;
	struct maybe unit_id; /* of split DWARF */
	struct bytes header;  /* the start of the module, from memory */
	bool needs_dwarf;
	struct found_module result;
};

static bool header_matches(struct bytes seen, const struct elf_file *file)
{
	/* strip changes the ELF header, but not the program headers after it. */
	size_t skipped = sizeof(Elf64_Ehdr);
	struct bytes own = elf_file_bytes(file);
	size_t size = MIN(seen.size, own.size);

	return size <= skipped || !memcmp(seen.data + skipped, own.data + skipped, size - skipped);
}

static bool holds_unit(struct elf_file *file, uint64_t wanted)
{
	Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	uint64_t id = ~wanted;

	for (Dwarf_CU *unit = NULL;
	     id != wanted && !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, NULL, NULL);)
		dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	dwarf_end(dwarf);
	return id == wanted;
}

static bool fits(const struct search *search, struct elf_file *file)
{
	struct bytes bytes = elf_file_bytes(file);
	GElf_Ehdr header;

	if (search->build_id.size)
		return bytes_equal(search->build_id, elf_file_build_id(file));
	if (search->unit_id.known)
		return !elf_file_links_shared_dwarf(file) &&
		       holds_unit(file, search->unit_id.value);
	if (search->checksum.known)
		return libdeflate_crc32(0, bytes.data, bytes.size) == search->checksum.value;
	return gelf_getehdr(file->elf, &header) && header.e_type != ET_CORE &&
	       header.e_machine == snapshot_host(search->finder->snapshot)->machine &&
	       header_matches(search->header, file);
}

static bool can_prove(const struct search *search)
{
	return search->build_id.size || search->checksum.known || search->unit_id.known;
}

static bool is_done(const struct search *search)
{
	return search->result.file;
}

static void consider(struct search *search, struct elf_file *file)
{
	if (!file)
		return;
	if (!fits(search, file)) {
		if (!search->result.rejected)
			search->result.rejected = must_copy(file->path);
	} else if (!search->needs_dwarf || elf_file_has_dwarf(file)) {
		search->result.file = file;
		search->result.verified = can_prove(search);
		return;
	}
	elf_file_close(file);
}

static struct elf_file *open_kept(const struct kept_file *kept)
{
	struct elf_file *file = kept && kept->size
					? elf_file_from_source(kept->path ?: "", kept->source,
							       kept->offset, kept->size)
					: NULL;

	if (file)
		file->origin = (struct extent){ { 0, kept->size }, kept->source, kept->offset };
	return file;
}

static void try_here(struct search *search, const char *path)
{
	if (path && !is_done(search))
		consider(search, elf_file_open(path));
}

/* A name from a process with fewer rights must not lead out of a folder that the user gave. */
static bool stays_below(const struct search *search, const char *name)
{
	return !search->finder->snapshot->opener ||
	       !(text_starts_with(name, "../") || strstr(name, "/../") ||
		 text_ends_with(name, "/.."));
}

static void try_as_process(struct search *search, const char *path)
{
	const struct snapshot *snapshot = search->finder->snapshot;
	uint64_t size = 0;

	if (!snapshot->opener) {
		try_here(search, path);
	} else if (!is_done(search)) {
		int fd = snapshot_open_file(snapshot, path, &size);

		consider(search, elf_file_from_descriptor(path, fd, size));
	}
}

/* For a path on the machine where the snapshot was taken. */
static void try_there(struct search *search, const char *path)
{
	const char *sysroot = search->finder->paths->sysroot;
	AUTO_FREE char *rooted = sysroot && stays_below(search, path)
					 ? must_format("%s/%s", sysroot, path + (*path == '/'))
					 : NULL;

	array_each(kept, &search->finder->space->files)
		if (!is_done(search) && !kept->address && text_equal(kept->path, path))
			consider(search, open_kept(kept));
	try_here(search, rooted);
	/* With no proof to tell them apart, this machine's file must not stand in for the
	 * sysroot's. */
	if (!sysroot || can_prove(search))
		try_as_process(search, path);
}

static void try_formatted(struct search *search, void (*attempt)(struct search *, const char *),
			  const char *format, ...) PRINTF_LIKE(3);

static void try_formatted(struct search *search, void (*attempt)(struct search *, const char *),
			  const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *path = must_vformat(format, arguments);
	va_end(arguments);
	attempt(search, path);
}

static void try_build_id(struct search *search, const char *suffix)
{
	AUTO_FREE char *hex = bytes_to_hex(search->build_id);

	if (search->build_id.size < 2)
		return;
	array_each(directory, &search->finder->paths->debug_directories)
		try_formatted(search, try_here, "%s/.build-id/%.2s/%s%s", *directory, hex, hex + 2,
			      suffix);
	try_formatted(search, try_there, SYSTEM_DEBUG_DIRECTORY "/.build-id/%.2s/%s%s", hex,
		      hex + 2, suffix);
	if (search->finder->snapshot->opener) /* which may have looked in a container */
		try_formatted(search, try_here, SYSTEM_DEBUG_DIRECTORY "/.build-id/%.2s/%s%s", hex,
			      hex + 2, suffix);
}

static void try_name(struct search *search, const char *name)
{
	array_each(directory, &search->finder->paths->debug_directories)
		if (stays_below(search, name))
			try_formatted(search, try_here, "%s/%s", *directory, name);
}

static void try_server(struct search *search)
{
	if (is_done(search) || !search->finder->paths->debuginfod || !search->build_id.size)
		return;

	AUTO_FREE char *path = debuginfod_fetch(search->build_id, search->needs_dwarf);

	try_here(search, path);
}

static const char *last_part(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static char *directory_of(const char *path)
{
	AUTO_FREE char *copy = must_copy(path);

	return must_copy(dirname(copy));
}

/* The vDSO has no file, and a deleted library may have left only its mappings. */
static struct elf_file *rebuild_from_memory(const struct space *space, const struct module *module)
{
	const struct mapping *end = space->mappings.items + space->mappings.count;
	struct buffer image = { 0 };
	uint64_t limit = 0;

	for (const struct mapping *next = range_find(&space->mappings, module->range.start);
	     next && next < end && next->range.start < module->range.end; next++) {
		uint64_t size = range_size(next->range), stop = next->file_offset + size;

		if (!text_equal(next->path, module->path) || !(next->flags & MAPPING_READ) ||
		    next->flags & MAPPING_WRITE)
			continue;
		limit = limit
				?: MIN(extents_stored_size(&space->memory) + UNMAPPED_SLACK,
				       MEMORY_IMAGE_LIMIT);
		if (!range_find(&space->memory, next->range.end - 1) || size > limit ||
		    next->file_offset > limit - size) {
			buffer_free(&image);
			return NULL;
		}
		if (stop > image.size)
			buffer_add(&image, NULL, to_size(stop - image.size));
		memory_read(&space->memory, next->range.start, image.data + next->file_offset,
			    to_size(size));
	}
	return image.size ? elf_file_from_memory(module->path, image.data, image.size) : NULL;
}

struct found_module finder_module(const struct finder *finder, const struct module *module)
{
	const struct kept_file *kept = space_kept_file(finder->space, module);
	const struct snapshot *snapshot = finder->snapshot;
	uint8_t header[COMPARED_HEADER_SIZE];
	struct search search = { finder, module->build_id,
				 kept ? kept->checksum : (struct maybe){ 0 } };

	search.header =
		(struct bytes){ header, memory_read(&finder->space->memory, module->range.start,
						    header, sizeof(header)) };
	if (text_equal(module->path, snapshot->executable))
		try_here(&search, finder->paths->executable);

	char *rejected_choice = search.result.rejected ? must_copy(search.result.rejected) : NULL;

	if (!is_done(&search))
		consider(&search, open_kept(kept));
	if (*module->path != '[') {
		/* What a deleted file's path names now is another file, unless that is disproved.
		 */
		if (!module->deleted || can_prove(&search))
			try_there(&search, module->path);
		try_name(&search, last_part(module->path));
		try_build_id(&search, "");
		if (snapshot->path && can_prove(&search)) {
			AUTO_FREE char *beside = directory_of(snapshot->path);

			try_formatted(&search, try_here, "%s/%s", beside, last_part(module->path));
		}
		try_server(&search);
	}
	if (!is_done(&search) && (search.result.file = rebuild_from_memory(finder->space, module)))
		search.result.verified = true;
	/* A file that was passed over matters only if the user named it, or nothing else fits. */
	if (is_done(&search)) {
		free(search.result.rejected);
		search.result.rejected = rejected_choice;
	} else {
		free(rejected_choice);
	}
	return search.result;
}

static struct elf_file *finish(struct search *search)
{
	free(search->result.rejected);
	return search->result.file;
}

static void try_debug_link(struct search *search, const char *module_path, const char *name)
{
	AUTO_FREE char *directory = directory_of(module_path);

	try_formatted(search, try_there, "%s/%s", directory, name);
	try_formatted(search, try_there, "%s/.debug/%s", directory, name);
	try_formatted(search, try_there, SYSTEM_DEBUG_DIRECTORY "%s/%s", directory, name);
	array_each(root, &search->finder->paths->debug_directories)
		if (stays_below(search, name) && stays_below(search, directory))
			try_formatted(search, try_here, "%s%s/%s", *root, directory, name);
}

char *finder_debug_path(const struct module *module, const struct elf_file *main,
			struct bytes build_id)
{
	AUTO_FREE char *hex = bytes_to_hex(build_id), *directory = directory_of(module->path);
	const char *link = main ? dwelf_elf_gnu_debuglink(main->elf, &(GElf_Word){ 0 }) : NULL;

	if (build_id.size >= 2)
		return must_format(SYSTEM_DEBUG_DIRECTORY "/.build-id/%.2s/%s.debug", hex, hex + 2);
	return link ? must_format("%s/%s", directory, link) : NULL;
}

struct elf_file *finder_debug_file(const struct finder *finder, const struct module *module,
				   const struct elf_file *main)
{
	struct search search = { finder, main ? elf_file_build_id(main) : module->build_id,
				 .needs_dwarf = true };
	GElf_Word checksum = 0;
	const char *link = main ? dwelf_elf_gnu_debuglink(main->elf, &checksum) : NULL;

	try_build_id(&search, ".debug");
	if (link) {
		search.checksum = known(checksum);
		try_debug_link(&search, module->path, link);
		try_debug_link(&search, main->path, link);
		try_name(&search, link);
	}
	if (search.build_id.size) {
		array_each(directory, &finder->paths->debug_directories)
			try_formatted(&search, try_here, "%s/%s.debug", *directory,
				      last_part(module->path));
		try_name(&search, last_part(module->path));
	}
	try_server(&search);
	return finish(&search);
}

struct elf_file *finder_shared_dwarf(const struct finder *finder, const struct elf_file *user,
				     const char *name, struct bytes build_id)
{
	struct search search = { finder, build_id };
	AUTO_FREE char *real = realpath(user->path, NULL);
	AUTO_FREE char *directory = directory_of(real ?: user->path);

	if (*name == '/')
		try_there(&search, name);
	else
		try_formatted(&search, try_there, "%s/%s", directory, name);
	try_formatted(&search, try_there, "%s/%s", directory, last_part(name));
	try_build_id(&search, ".debug");
	try_name(&search, last_part(name));
	array_each(root, &finder->paths->debug_directories)
		if (text_starts_with(name, SYSTEM_DEBUG_DIRECTORY "/") &&
		    stays_below(&search, name))
			try_formatted(&search, try_here, "%s%s", *root,
				      name + strlen(SYSTEM_DEBUG_DIRECTORY));

	search.needs_dwarf = true;
	try_server(&search);
	return finish(&search);
}

struct elf_file *finder_split_dwarf(const struct finder *finder, const struct elf_file *user,
				    const char *path, uint64_t unit_id)
{
	struct search search = { finder, .unit_id = known(unit_id) };
	AUTO_FREE char *directory = directory_of(user->path);

	try_there(&search, path);
	try_formatted(&search, try_there, "%s/%s", directory, last_part(path));
	try_name(&search, last_part(path));
	return finish(&search);
}

struct elf_file *finder_plain(const struct finder *finder, const char *path)
{
	struct search search = { finder };

	try_there(&search, path);
	try_name(&search, last_part(path));
	return finish(&search);
}
