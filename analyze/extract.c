#include "analyze/extract.h"

#include "analyze/chapel.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/debuginfo/epiphany.h"
#include "lib/debuginfo/link_map.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PRIVATE_DIRECTORY 0700
#define PRIVATE_FILE 0600

/*
 * Paths come from the snapshot, so none may lead out of the root: ".." stops there, as it does at
 * "/", and only directories and plain files are ever made. Returns the path, with its parents made.
 */
static char *make_room(const char *root, const char *path)
{
	AUTO_FREE char *parts = must_copy(path ?: "");
	struct buffer made = { 0 };

	buffer_add_text(&made, root);
	mkdir(root, PRIVATE_DIRECTORY);
	for (char *rest = parts, *part; (part = strsep(&rest, "/"));) {
		if (!*part || text_equal(part, "."))
			continue;
		mkdir(buffer_text(&made), PRIVATE_DIRECTORY);
		if (!text_equal(part, ".."))
			buffer_format(&made, "/%s", part);
		else if (made.size > strlen(root))
			made.size = (size_t)(strrchr(buffer_text(&made), '/') - buffer_text(&made));
	}
	return buffer_text(&made);
}

static struct error *write_file(const char *root, const char *path, const struct source *source,
				struct range span)
{
	AUTO_FREE char *target = make_room(root, path);
	AUTO_FREE uint8_t *piece = must_align(MIB);
	AUTO_CLOSE fd = open(target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_FILE);
	uint64_t done = 0;

	if (fd < 0 && errno != EEXIST && errno != ENAMETOOLONG && errno != ENOTDIR)
		return error_system("cannot create %s", target);
	if (fd < 0 && errno != EEXIST)
		text_notice("%.*s is left out: %m", NAME_MAX, path);
	if (fd < 0)
		return NULL;
	for (size_t got;
	     (got = source_read(source, piece, to_size(MIN(MIB, range_size(span) - done)),
				span.start + done));
	     done += got)
		if (!file_write_sparse(fd, piece, got, done))
			return error_system("cannot write %s", target);
	return ftruncate(fd, (off_t)done) ? error_system("cannot write %s", target) : NULL;
}

static struct error *write_found(const char *root, const char *path, const struct elf_file *file)
{
	if (!file || !file->on_disk)
		return NULL;

	struct source *source = source_from_fd(elf_file_descriptor(file));
	struct error *error =
		write_file(root, path, source, (struct range){ 0, elf_file_bytes(file).size });

	source->destroy(source);
	return error;
}

static void add_name(const char *root, const char *existing, const char *name)
{
	AUTO_FREE char *from = make_room(root, existing), *to = make_room(root, name);

	if (link(from, to) && errno != EEXIST && errno != ENOENT)
		text_notice("cannot create %s: %m", to);
}

/* gdb looks for a library by the name that it was loaded by, which is often a symbolic link. */
static void add_loader_names(const char *root, struct program *program)
{
	AUTO_ARRAY link_list entries = { 0 };

	link_map_read(program, &entries);
	array_each(entry, &entries) {
		const struct loaded_module *module = program_module_at(program, entry->dynamic);
		AUTO_BUFFER name = { 0 };

		if (module && program_read_text(program, entry->name, PATH_MAX, &name) && name.size)
			add_name(root, module->module.path, buffer_text(&name));
	}
}

/* gdb finds debug files by build id, wherever they were. */
static struct error *write_debug_file(const char *root, const struct image *image,
				      const struct elf_file *file)
{
	AUTO_FREE char *path =
		file ? finder_debug_path(&image->module, image->main, elf_file_build_id(file))
		     : NULL;

	return path ? write_found(root, path, file) : NULL;
}

static struct error *write_sysroot(const char *root, struct program *program)
{
	array_each(kept, &program->space->files)
		if (kept->size && kept->path)
			TRY(write_file(root, kept->path, kept->source,
				       (struct range){ kept->offset, kept->offset + kept->size }));
	array_each(module, &program->modules) {
		struct image *image = program_image(program, *module);

		if (!image)
			continue;
		image_dwarf(image);
		TRY(write_found(root, (*module)->module.path, image->main));
		TRY(write_debug_file(root, image, image->debug));
		TRY(write_debug_file(root, image, image->shared_dwarf));
	}
	add_loader_names(root, program);
	return NULL;
}

static bool is_empty(const char *directory)
{
	DIR *listing = opendir(directory);
	int entries = 0;

	while (listing && readdir(listing))
		entries++;
	if (listing)
		closedir(listing);
	return entries == 2;
}

static void add_shell_word(struct buffer *out, const char *before, const char *path)
{
	buffer_format(out, " '%s", before);
	for (; *path; path++)
		buffer_add(out, *path == '\'' ? "'\\''" : path, *path == '\'' ? 4 : 1);
	buffer_add_text(out, "'");
}

static void print_escaped(const struct buffer *command)
{
	AUTO_BUFFER escaped = { 0 };

	text_escape(&escaped, (struct bytes){ command->data, command->size }, "");
	puts(buffer_text(&escaped));
}

static void print_command(const char *directory, const char *root, const char *executable)
{
	AUTO_FREE char *program = make_room(root, executable), *core = make_room(directory, "core");
	AUTO_FREE char *debug = must_format("%s/usr/lib/debug", root);
	AUTO_BUFFER command = { 0 };

	/* By default, gdb runs the scripts that it finds among the debug files. */
	buffer_add_text(&command, "gdb -iex 'set auto-load safe-path $datadir/auto-load' -iex");
	add_shell_word(&command, "set sysroot ", root);
	buffer_add_text(&command, " -iex");
	add_shell_word(&command, "set debug-file-directory ", debug);
	add_shell_word(&command, "", program);
	add_shell_word(&command, "", core);
	print_escaped(&command);
}

static struct error *write_cuda_dumps(const char *directory, const struct snapshot *snapshot)
{
	size_t written = 0;

	array_each(dump, &snapshot->dumps) {
		if (!text_equal(dump->format, DUMP_CUDA))
			continue;

		AUTO_FREE char *name = written++ ? must_format("gpu-%zu.nvcudmp", written)
						 : must_copy("gpu.nvcudmp");
		AUTO_FREE char *path = make_room(directory, name);
		AUTO_BUFFER command = { 0 };

		TRY(write_file(directory, name, dump->source,
			       (struct range){ dump->offset, dump->offset + dump->size }));
		buffer_add_text(&command, "cuda-gdb -ex");
		add_shell_word(&command, "target cudacore ", path);
		print_escaped(&command);
	}
	return NULL;
}

/* For the vendor's disassembler. */
static struct error *write_images(const char *folder, const struct device *device)
{
	size_t number = 0;

	array_each(space, &device->spaces) {
		array_each(image, &(*space)->images) {
			if ((*space)->repeats)
				break;

			AUTO_FREE char *name = must_format(
				"%zu.%s", ++number, device->machine == EM_CUDA ? "cubin" : "elf");

			TRY(write_file(
				folder, name, image->source,
				(struct range){ image->offset, image->offset + image->size }));
		}
	}
	return NULL;
}

/* What was not captured ends one file and starts another, so that it never passes for zeros. */
static struct error *write_chip_memory(const char *folder, const struct space *mesh,
				       const struct device *chip)
{
	array_each(extent, &mesh->memory) {
		uint64_t start = extent->range.start, local = low_bits(start, CORE_SHIFT);
		AUTO_BUFFER name = { 0 };

		array_each(core, &chip->threads)
			if (core->unit.value == start >> CORE_SHIFT && !name.size)
				buffer_format(&name, "core-%" PRIu64 "-%" PRIu64,
					      epiphany_row(core->tid), epiphany_column(core->tid));
		if (!name.size)
			buffer_format(&name, "dram-%" PRIx64, start);
		else if (local)
			buffer_format(&name, "-from-%" PRIx64, local);
		buffer_add_text(&name, ".bin");
		if (extent->source)
			TRY(write_file(
				folder, buffer_text(&name), extent->source,
				(struct range){ extent->offset,
						extent->offset + range_size(extent->range) }));
	}
	return NULL;
}

static struct error *write_devices(const char *directory, const struct input *input)
{
	array_each(device, &input->snapshot->devices) {
		AUTO_FREE char *folder = must_format("%s/device-%" PRId64, directory,
						     input_device_id(input, *device));

		TRY(write_images(folder, *device));
		if ((*device)->machine == EM_EPIPHANY && *device != snapshot_host(input->snapshot))
			TRY(write_chip_memory(folder, (*device)->spaces.items[0], *device));
	}
	return NULL;
}

/* Under names of our own, which the logs of other locales can join. */
static struct error *write_chapel_log(const char *directory, struct world *world,
				      struct input *input)
{
	const struct locale *locale = input_locale(world, input);

	for (size_t i = 0; locale && i < input->snapshot->dumps.count; i++) {
		const struct dump *dump = &input->snapshot->dumps.items[i];
		AUTO_FREE char *name = dump == locale->dump ? must_format("chapel/chapel-%" PRIu32,
									  locale->header.locale)
							    : must_copy("chapel/chapel-names");

		if (text_starts_with(dump->format, DUMP_CHAPEL))
			TRY(write_file(directory, name, dump->source,
				       (struct range){ dump->offset, dump->offset + dump->size }));
	}
	return NULL;
}

struct error *extract(struct world *world, struct input *input, const char *directory)
{
	const struct snapshot *snapshot = input->snapshot;

	if (mkdir(directory, PRIVATE_DIRECTORY) && errno != EEXIST)
		return error_system("cannot create %s", directory);
	if (!is_empty(directory))
		return error_new("%s is not an empty directory; name a new one", directory);

	AUTO_FREE char *absolute = realpath(directory, NULL);
	AUTO_FREE char *root = must_format("%s/sysroot", absolute ?: directory);

	if (snapshot_has_host(snapshot)) {
		TRY(write_file(directory, "core", snapshot->file, (struct range){ 0, UINT64_MAX }));
		TRY(write_sysroot(root, input->programs.items[0]));
		print_command(absolute ?: directory, root, snapshot->executable);
	}
	TRY(write_devices(directory, input));
	TRY(write_chapel_log(directory, world, input));
	return write_cuda_dumps(absolute ?: directory, snapshot);
}
