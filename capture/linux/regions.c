#include "capture/linux/regions.h"

#include "capture/epiphany/options.h"
#include "capture/gpu/vendors.h"
#include "capture/linux/procfs.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <string.h>

static const struct {
	const char *code;
	unsigned trait;
} trait_codes[] = {
	{ " dd", REGION_DONT_DUMP },	 { " wf", REGION_NOT_INHERITED },
	{ " dc", REGION_NOT_INHERITED }, { " io", REGION_DEVICE },
	{ " pf", REGION_DEVICE },	 { " ht", REGION_HUGETLB },
	{ " lo", REGION_LOCKED },	 { " um", REGION_USERFAULT },
	{ " uw", REGION_USERFAULT },	 { " ui", REGION_USERFAULT },
};

/* The kernel shows a newline in a path as \012. */
static void restore_newlines(char *path)
{
	while ((path = strstr(path, "\\012"))) {
		*path++ = '\n';
		memmove(path, path + 3, strlen(path + 3) + 1);
	}
}

/* start-end rwxp offset major:minor inode path */
static struct region parse_heading(char *line, struct arena *arena)
{
	struct region region = { 0 };
	struct mapping *mapping = &region.mapping;

	mapping->range.start = strtoull(line, &line, 16);
	mapping->range.end = strtoull(line + 1, &line, 16);
	mapping->flags =
		MAPPING_ACCESS_KNOWN | MAPPING_SHARING_KNOWN | (line[1] == 'r' ? MAPPING_READ : 0) |
		(line[2] == 'w' ? MAPPING_WRITE : 0) | (line[3] == 'x' ? MAPPING_EXECUTE : 0) |
		(line[4] == 's' ? MAPPING_SHARED : 0);
	mapping->file_offset = strtoull(line + 5, &line, 16);
	region.inode = strtoull(strchrnul(line + 1, ' '), &line, 10);
	line += strspn(line, " ");
	restore_newlines(line);
	mapping_set_path(mapping, arena, line);
	/* The kernel does not mark them all: to read managed memory would move it off the GPU. */
	if (gpu_owns_path(mapping->path) || text_starts_with(mapping->path, EPIPHANY_NODE))
		region.traits = REGION_DEVICE;
	return region;
}

static void parse_detail(const char *line, struct region *region)
{
	switch (*line) {
	case 'R':
		region->resident += proc_number(line, "Rss");
		break;
	case 'A':
		region->modified += proc_number(line, "Anonymous");
		region->huge += proc_number(line, "AnonHugePages");
		break;
	case 'S':
		region->swapped += proc_number(line, "Swap");
		region->shared +=
			proc_number(line, "Shared_Clean") + proc_number(line, "Shared_Dirty");
		break;
	case 'V':
		for (size_t i = 0; i < COUNT_OF(trait_codes); i++)
			if (strstr(line, trait_codes[i].code))
				region->traits |= trait_codes[i].trait;
		break;
	default:
		break;
	}
}

static struct error *parse(int directory, const char *name, struct arena *arena,
			   struct regions *regions)
{
	AUTO_FREE char *text = file_read(directory, name, NULL);
	struct region *region = NULL;

	regions->list.count = 0;
	if (!text)
		return error_system("cannot read the process's mappings");
	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
		if (*line >= 'A' && *line <= 'Z') {
			if (region)
				parse_detail(line, region);
		} else {
			array_push(&regions->list, parse_heading(line, arena));
			region = array_last(&regions->list);
		}
	}
	return region ? NULL : error_new("the process ended during the capture");
}

struct error *regions_read(int directory, struct arena *arena, struct regions *ret)
{
	ret->counts_are_current = true;
	return parse(directory, "smaps", arena, ret);
}

struct error *regions_update(int directory, struct arena *arena, struct regions *regions)
{
	AUTO_ARRAY typeof(regions->list) earlier = regions->list;

	*regions = (struct regions){ 0 };
	TRY(parse(directory, "maps", arena, regions));
	array_each(region, &regions->list) {
		const struct region *before = range_find(&earlier, region->mapping.range.start);

		if (before && before->inode == region->inode &&
		    text_equal(before->mapping.path, region->mapping.path))
			region->traits = before->traits;
		else if (!region_is_anonymous(region))
			return regions_read(directory, arena, regions);
	}
	return NULL;
}

void regions_publish(const struct regions *regions, struct snapshot *snapshot)
{
	struct space *space = snapshot_host_space(snapshot);

	space->mappings.count = 0;
	array_each(region, &regions->list)
		array_push(&space->mappings, region->mapping);
}

bool region_is_special(const struct region *region)
{
	const char *name = region->mapping.path;

	return text_starts_with(name, "[") && !text_starts_with(name, "[anon") &&
	       !text_starts_with(name, "[stack") && !text_equal(name, "[heap]");
}

bool region_is_anonymous(const struct region *region)
{
	const struct mapping *mapping = &region->mapping;

	if (mapping->flags & MAPPING_SHARED || region_is_special(region))
		return false;
	return !mapping_has_file(mapping) || text_equal(mapping->path, "/dev/zero") ||
	       text_equal(mapping->path, "/anon_hugepage");
}

bool region_is_plainly_readable(const struct region *region)
{
	return (region->mapping.flags & (MAPPING_READ | MAPPING_SHARED)) == MAPPING_READ &&
	       !(region->traits & (REGION_DONT_DUMP | REGION_DEVICE | REGION_USERFAULT));
}
