#include "capture/epiphany/programs.h"

#include "capture/epiphany/chip.h"
#include "lib/base/file.h"
#include "lib/debuginfo/elf_file.h"

#define PROGRAM_LIMIT (256 * MIB)
#define SECTION_LIMIT 256 /* that are loaded; each is compared with every core */
#define BREAKPOINT 0x01c2

struct section {
	struct range range;
	const uint8_t *contents; /* NULL if the program may change them */
};

struct program_file {
	struct elf_file *file;
	ARRAY(struct section) sections;
};

static void add_section(struct program_file *program, Elf_Scn *section)
{
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) || !header.sh_size ||
	    program->sections.count == SECTION_LIMIT)
		return;

	struct cursor file = { elf_file_bytes(program->file) };
	bool is_constant = !(header.sh_flags & SHF_WRITE) && header.sh_type != SHT_NOBITS;

	cursor_take(&file, header.sh_offset);
	array_add(&program->sections, { header.sh_addr, header.sh_addr + header.sh_size },
		  is_constant ? cursor_take(&file, header.sh_size).data : NULL);
}

/* Has no sections unless it is an Epiphany program. */
static struct program_file program_open(const struct kept_file *image)
{
	struct program_file program = { elf_file_from_source(image->path, image->source,
							     image->offset, image->size) };
	GElf_Ehdr header;

	if (program.file && program.file->machine == EM_EPIPHANY &&
	    gelf_getehdr(program.file->elf, &header) && header.e_type == ET_EXEC)
		for (Elf_Scn *section = NULL; (section = elf_nextscn(program.file->elf, section));)
			add_section(&program, section);
	return program;
}

static void program_close(struct program_file *program)
{
	elf_file_close(program->file);
	array_free(&program->sections);
}

#define AUTO_PROGRAM CLEANUP(program_close) struct program_file

struct error *programs_add(struct snapshot *snapshot, struct space *mesh, const char *path)
{
	uint64_t size = 0;
	AUTO_CLOSE fd = file_open_regular(path, &size);
	AUTO_BUFFER contents = { 0 };

	if (fd < 0 || (size <= PROGRAM_LIMIT && !file_read_rest(fd, &contents)))
		return error_system("--device-exe %s", path);

	struct kept_file image = { arena_adopt(&snapshot->arena, realpath(path, NULL)) ?: path,
				   .size = contents.size };

	image.source = *array_add(&snapshot->sources, source_from_buffer(&contents));

	AUTO_PROGRAM program = image.size ? program_open(&image) : (struct program_file){ 0 };

	if (!program.sections.count)
		return error_new(
			"--device-exe %s is not a linked Epiphany program; give the ELF "
			"file that the cores were loaded from, not an SREC or the host's program",
			path);
	array_push(&mesh->images, image);
	return NULL;
}

void programs_find_ranges(const struct space *mesh, range_list *code, range_list *all)
{
	array_each(image, &mesh->images) {
		AUTO_PROGRAM program = program_open(image);

		array_each(section, &program.sections) {
			array_push(all, section->range);
			if (section->contents)
				array_push(code, section->range);
		}
	}
}

/* A debugger may have left breakpoints. */
static bool same_code(const uint8_t *built, const uint8_t *found, size_t size)
{
	for (size_t at = 0; at < size; at += 2) {
		size_t step = MIN(2, size - at);

		if (memcmp(built + at, found + at, step) != 0 &&
		    bytes_to_number(found + at, step, false) != BREAKPOINT)
			return false;
	}
	return true;
}

/* How many bytes show that the core runs it; 0 if any differ or were not captured. */
static uint64_t evidence(const struct program_file *program, const extent_list *memory,
			 uint64_t base)
{
	uint64_t compared = 0;

	array_each(section, &program->sections) {
		/* The loader fills in its words, and programs change their vectors. */
		struct range range =
			range_overlap(section->range, (struct range){ LOADER_END, UINT64_MAX });
		bool is_local = range.end <= LOCAL_SIZE;
		uint64_t address = is_local ? base + range.start : range.start,
			 size = range_size(range);

		if (!section->contents || !size ||
		    (!is_local && memory_known_size(memory, range) < size))
			continue;

		AUTO_FREE uint8_t *found = must_alloc(size, 1);

		if (memory_read(memory, address, found, to_size(size)) < size ||
		    !same_code(section->contents + (range.start - section->range.start), found,
			       to_size(size)))
			return 0;
		compared += is_local || address >> CORE_SHIFT == base >> CORE_SHIFT ? size : 0;
	}
	return compared;
}

const struct kept_file **programs_match(const struct device *device)
{
	const struct space *mesh = device->spaces.items[0];
	const struct kept_file **matches =
		must_alloc(device->threads.count + 1, sizeof(struct kept_file *));
	AUTO_FREE uint64_t *best = must_alloc(device->threads.count + 1, sizeof(*best));

	array_each(image, &mesh->images) {
		AUTO_PROGRAM program = program_open(image);

		for (size_t i = 0; i < device->threads.count; i++) {
			struct maybe id = device->threads.items[i].unit;
			uint64_t bytes =
				id.known ? evidence(&program, &mesh->memory, id.value << CORE_SHIFT)
					 : 0;

			if (bytes > best[i]) {
				best[i] = bytes;
				matches[i] = image;
			}
		}
	}
	return matches;
}

void programs_report_unused(struct snapshot *snapshot, const struct device *device,
			    const struct kept_file *const *matches, size_t first)
{
	const struct space *mesh = device->spaces.items[0];

	for (size_t place = first; place < mesh->images.count; place++) {
		const struct kept_file *image = &mesh->images.items[place];
		bool used = false;

		for (size_t i = 0; i < device->threads.count; i++)
			used |= matches[i] == image;
		if (!used)
			snapshot_add_problem(snapshot, "module",
					     "give the very build that was loaded, once",
					     "%s was not used: no core has its code, or an earlier "
					     "--device-exe has the same",
					     image->path);
	}
}
