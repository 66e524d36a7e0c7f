#include "capture/linux/mapped_files.h"

#include "capture/linux/reach.h"
#include "capture/openmp/openmp.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_mapped_in(const struct region *region, int pinned)
{
	struct stat status;

	return !fstat(pinned, &status) && status.st_ino == region->inode;
}

/* Takes over `pinned`. */
static int open_if_mapped(const struct target *target, const struct region *region, int pinned,
			  uint64_t *size)
{
	if (is_mapped_in(region, pinned))
		return reach_open_regular(target, pinned, size);
	close_pointee(&pinned);
	return -1;
}

static char *link_to(const struct mapping *mapping)
{
	return must_format("map_files/%" PRIx64 "-%" PRIx64, mapping->range.start,
			   mapping->range.end);
}

/*
 * Whoever has a file mapped can read all of it, so our own rights may open it. Another inode is
 * that of a layered file system, or was mapped there since.
 */
static int open_through_link(const struct target *target, const struct region *region,
			     uint64_t *size)
{
	AUTO_FREE char *link = link_to(&region->mapping);
	int pinned = reach_link(target, link);

	if (!is_mapped_in(region, pinned))
		return reach_open_regular(target, pinned, size);

	AUTO_CLOSE taken = pinned;
	AUTO_FREE char *name = reach_name(taken);

	return file_open_regular(name, size);
}

int mapped_file_open(const struct target *target, const struct snapshot *snapshot,
		     const struct region *region, uint64_t *size)
{
	const struct mapping *mapping = &region->mapping;
	int fd = open_through_link(target, region, size);

	/* map_files takes privilege. The other ways do not, but may lead to another file. */
	if (fd >= 0 || !region->inode || !mapping->path)
		return fd;
	if (text_equal(mapping->path, snapshot->executable))
		return open_if_mapped(target, region, reach_link(target, "exe"), size);
	if (!(mapping->flags & MAPPING_DELETED))
		return open_if_mapped(target, region, reach_path(target, mapping->path), size);
	array_each(file, &snapshot->open_files) {
		if (fd < 0 && text_starts_with(file->path, mapping->path)) {
			AUTO_FREE char *link = must_format("fd/%" PRIu64, file->fd);

			fd = open_if_mapped(target, region, reach_link(target, link), size);
		}
	}
	return fd;
}

/* Both for us, and for a live query, which looks as the process would. */
static bool path_leads_to(const struct snapshot *snapshot, const char *path, int directory,
			  const char *name)
{
	struct stat named, mapped;

	if (fstatat(directory, name, &mapped, AT_EMPTY_PATH) || stat(path, &named) ||
	    named.st_dev != mapped.st_dev || named.st_ino != mapped.st_ino)
		return false;

	AUTO_CLOSE fd =
		snapshot->opener ? snapshot_open_file(snapshot, path, &(uint64_t){ 0 }) : -1;

	return !snapshot->opener || fd >= 0;
}

static bool holds_openmp(int fd, bool is_program)
{
	AUTO_FREE char *path = reach_name(fd);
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
	    path_leads_to(snapshot, module->path, target->directory, link))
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
	if (always || !path_leads_to(snapshot, module->path, fd, "")) {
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
