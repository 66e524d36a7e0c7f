#include "capture/linux/mapped_files.h"

#include "capture/openmp/openmp.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

/* Takes over `name`, which is relative to the process's directory. */
static int open_in_process(const struct target *target, char *name, uint64_t inode, uint64_t *size)
{
	AUTO_FREE char *path = must_format("/proc/self/fd/%d/%s", target->directory, name);
	struct stat status;

	free(name);
	if (inode && (stat(path, &status) || status.st_ino != inode))
		return -1;
	return file_open_regular(path, size);
}

static char *link_to(const struct mapping *mapping)
{
	return must_format("map_files/%" PRIx64 "-%" PRIx64, mapping->range.start,
			   mapping->range.end);
}

int mapped_file_open(const struct target *target, const struct snapshot *snapshot,
		     const struct region *region, uint64_t *size)
{
	const struct mapping *mapping = &region->mapping;
	int fd = open_in_process(target, link_to(mapping), 0, size);

	/* map_files takes privilege. The other ways do not, but may lead to another file. */
	if (fd >= 0 || !region->inode || !mapping->path)
		return fd;
	if (text_equal(mapping->path, snapshot->executable))
		return open_in_process(target, must_copy("exe"), region->inode, size);
	if (!(mapping->flags & MAPPING_DELETED))
		return open_in_process(target, must_format("root%s", mapping->path), region->inode,
				       size);
	array_each(file, &snapshot->open_files)
		if (fd < 0 && text_starts_with(file->path, mapping->path))
			fd = open_in_process(target, must_format("fd/%" PRIu64, file->fd),
					     region->inode, size);
	return fd;
}

static bool path_leads_to(const char *path, int directory, const char *name)
{
	struct stat named, mapped;

	return !fstatat(directory, name, &mapped, AT_EMPTY_PATH) && !stat(path, &named) &&
	       named.st_dev == mapped.st_dev && named.st_ino == mapped.st_ino;
}

static bool holds_openmp(int fd, bool is_program)
{
	AUTO_FREE char *path = must_format("/proc/self/fd/%d", fd);
	struct elf_file *file = elf_file_open(path);
	bool found = openmp_is_in_file(file, is_program);

	elf_file_close(file);
	return found;
}

static void keep_file(const struct target *target, const struct region *region,
		      const struct module *module, struct snapshot *snapshot, bool always,
		      address_list *runtimes)
{
	struct kept_file file = { .path = module->path, .address = module->range.start };
	AUTO_FREE char *link = link_to(&region->mapping);
	uint64_t size = 0;

	if (!always && !runtimes && module->build_id.size &&
	    path_leads_to(module->path, target->directory, link))
		return;

	int fd = mapped_file_open(target, snapshot, region, &size);

	if (fd < 0)
		return;

	bool is_program = text_equal(module->path, snapshot->executable);

	if (runtimes && holds_openmp(fd, is_program)) {
		array_add(runtimes, module->range.start);
		always |= !is_program;
	}
	if (!module->build_id.size)
		file.checksum.known = file_checksum(fd, &file.checksum.value);
	if (always || !path_leads_to(module->path, fd, "")) {
		file.source = snapshot_add_source(snapshot, fd);
		file.size = size;
	} else {
		close(fd);
	}
	if (file.source || file.checksum.known)
		array_push(&snapshot_host_space(snapshot)->files, file);
}

void mapped_files_keep(const struct target *target, const struct regions *regions,
		       struct snapshot *snapshot, bool all, address_list *runtimes)
{
	array_each(module, &snapshot_host_space(snapshot)->modules) {
		const struct region *region = range_find(&regions->list, module->range.start);

		if (region && mapping_has_file(&region->mapping) &&
		    !(region->traits & REGION_DONT_DUMP))
			keep_file(target, region, module, snapshot, all, runtimes);
	}
}
