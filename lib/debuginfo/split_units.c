#include "lib/debuginfo/split_units.h"

#include "lib/base/file.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *recorded_name(struct unit *unit)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(
		dwarf_attr(&unit->skeleton, DW_AT_dwo_name, &attribute)
			?: dwarf_attr(&unit->skeleton, DW_AT_GNU_dwo_name, &attribute));
}

const char *split_unit_path(struct unit *unit)
{
	Dwarf_Attribute attribute;
	const char *name = recorded_name(unit);
	const char *directory =
		dwarf_formstring(dwarf_attr(&unit->skeleton, DW_AT_comp_dir, &attribute));

	if (!name || *name == '/' || !directory)
		return name;
	return arena_format(&unit->image->arena, "%s/%s", directory, name);
}

struct elf_file *split_unit_find(struct unit *unit)
{
	const char *path = split_unit_path(unit);
	uint64_t id = 0;

	if (!path || dwarf_cu_info(unit->skeleton.cu, NULL, NULL, NULL, NULL, &id, NULL, NULL))
		return NULL;
	return finder_split_dwarf(&unit->image->finder, image_dwarf_file(unit->image), path, id);
}

static int descriptor_for(const struct elf_file *file)
{
	if (file->on_disk)
		return elf_file_descriptor(file);

	size_t size = to_size(range_size(file->origin.range));
	AUTO_FREE void *contents = must_resize(NULL, size, 1);
	int fd = memfd_create("dwo", MFD_CLOEXEC);

	file_write_at(fd, contents,
		      source_read(file->origin.source, contents, size, file->origin.offset), 0);
	return fd;
}

/*
 * libdw joins a unit to its .dwo only by opening the name that the unit records. For that one call
 * it is shown a string section in which the name is that of the file we found.
 */
static Dwarf_Die join(struct unit *unit, const char *path)
{
	struct elf_file *holder = image_dwarf_file(unit->image);
	Elf_Data *strings = elf_getdata(elf_file_find_section(holder, ".debug_str"), NULL);
	Elf_Data real = strings ? *strings : (Elf_Data){ 0 };
	size_t offset = (uintptr_t)recorded_name(unit) - (uintptr_t)real.d_buf;
	Dwarf_Die root = { 0 };

	/* The recorded name itself may be a pipe's or a device's. */
	if (!strings || offset >= real.d_size)
		return root;

	AUTO_FREE char *shown = must_alloc(offset + strlen(path) + 1, 1);

	strings->d_size = (size_t)(stpcpy(shown + offset, path) + 1 - shown);
	strings->d_buf = shown;
	dwarf_cu_info(unit->skeleton.cu, NULL, NULL, NULL, &root, NULL, NULL, NULL);
	*strings = real;
	return root;
}

bool split_unit_open(struct unit *unit)
{
	struct elf_file *file = split_unit_find(unit);

	if (!file)
		return false;

	AUTO_CLOSE fd = descriptor_for(file);
	AUTO_FREE char *path = must_format("/proc/self/fd/%d", fd);
	Dwarf_Die root = join(unit, path);

	elf_file_close(file);
	if (root.addr)
		unit->root = root;
	return root.addr;
}
