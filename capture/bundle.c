#include "capture/bundle.h"

#include "lib/debuginfo/program.h"
#include "lib/debuginfo/split_units.h"

#include <unistd.h>

struct bundle {
	struct snapshot *snapshot;
	ARRAY(struct kept_file) files;
	struct map paths;
};

/* `path` is where a reader will look for it, wherever it lies here. */
static void keep(struct bundle *bundle, const struct elf_file *file, const char *path)
{
	int fd = file && !map_get(&bundle->paths, hash_text(0, path)) ? elf_file_descriptor(file)
								      : -1;

	if (fd < 0)
		return;
	map_put(&bundle->paths, hash_text(0, path), bundle);
	array_add(&bundle->files, .path = arena_text(&bundle->snapshot->arena, path),
		  .size = elf_file_bytes(file).size,
		  .source = snapshot_add_source(bundle->snapshot, fd));
}

static void keep_debug_file(struct bundle *bundle, const struct image *image,
			    const struct elf_file *file)
{
	AUTO_FREE char *path =
		file ? finder_debug_path(&image->module, image->main, elf_file_build_id(file))
		     : NULL;

	if (path)
		keep(bundle, file, path);
}

static void keep_split_units(struct bundle *bundle, struct image *image)
{
	image_index_units(image);
	array_each(unit, &image->units) {
		struct elf_file *file = split_unit_find(*unit);

		if (file)
			keep(bundle, file, split_unit_path(*unit));
		else
			image->lacks = split_unit_path(*unit) ?: image->lacks;
		elf_file_close(file);
	}
}

static void keep_module(struct bundle *bundle, struct program *program,
			struct loaded_module *module)
{
	const struct kept_file *kept = space_kept_file(program->space, &module->module);
	struct image *image = program_image(program, module);
	const char *path = module->module.path;

	if (*path != '[' && (!kept || !kept->size))
		snapshot_add_problem(bundle->snapshot, "module", "run pcap as root",
				     "%s could not be opened, and is not in the bundle", path);
	if (!image || !image_dwarf_file(image))
		return;
	keep_split_units(bundle, image);
	keep_debug_file(bundle, image, image->debug);
	keep_debug_file(bundle, image, image->shared_dwarf);
	if (image->lacks)
		snapshot_add_problem(bundle->snapshot, "debug-info",
				     "give its directory with --debug-dir",
				     "%s was not found, and is not in the bundle", image->lacks);
}

void bundle_debug_files(struct snapshot *snapshot, const struct search_paths *paths, pid_t pid)
{
	struct space *space = snapshot_host_space(snapshot);
	AUTO_FREE char *root = must_format("/proc/%d/root", pid);
	struct catalog catalog = { .paths.sysroot = snapshot->opener ? NULL : root };
	struct program *program =
		program_create(&catalog, snapshot, snapshot_host(snapshot), space);
	struct bundle bundle = { snapshot };

	array_each(directory, &paths->debug_directories)
		array_push(&catalog.paths.debug_directories, *directory);
	array_each(module, &program->modules)
		keep_module(&bundle, program, *module);
	program_destroy(program);
	catalog_free(&catalog);
	array_each(file, &bundle.files)
		array_push(&space->files, *file);
	array_free(&bundle.files);
	map_free(&bundle.paths, NULL);
}
