#include "capture/linux/selection.h"

#include "capture/linux/direct_memory.h"
#include "capture/linux/mapped_files.h"
#include "capture/linux/pages.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/snapshot/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

/* The bits of coredump_filter, from core(5). */
enum {
	FILTER_ANONYMOUS_PRIVATE = 1 << 0,
	FILTER_ANONYMOUS_SHARED = 1 << 1,
	FILTER_FILE_PRIVATE = 1 << 2,
	FILTER_FILE_SHARED = 1 << 3,
	FILTER_HUGETLB_PRIVATE = 1 << 5,
	FILTER_HUGETLB_SHARED = 1 << 6,
	FILTER_DEFAULT = 0x33,
};

/* Reading an unused page of shared memory allocates it, in the target's name. */
#define BLIND_READ_LIMIT (8 * MIB)
/* Of a larger data file, only the pages that the process changed are kept. */
#define WHOLE_FILE_LIMIT (1 * MIB)

#define BY_FILTER "coredump_filter"
#define IN_ITS_FILE "unchanged from its file"

/* What the pages outside a list hold. */
enum rest { REST_ZERO, REST_UNKNOWN };

struct selection {
	struct snapshot *snapshot;
	const struct target *target;
	const struct source *plain, *direct; /* two ways to its memory */
	const struct source *source;	     /* the one for the region in hand */
	bool counts_are_current;
	const range_list *in_use;
	unsigned filter; /* as in /proc/PID/coredump_filter */
	const range_list *only;
	extent_list chosen;

	struct range module;	      /* the last one seen */
	range_list module_pages;      /* that identify it */
	uint64_t blind_reads, hidden; /* bytes of shared memory whose use is unknown */
};

static struct error *selection_begin(struct selection *selection, const struct target *target,
				     const struct regions *regions, struct snapshot *snapshot)
{
	AUTO_FREE char *filter = file_read(target->directory, "coredump_filter", NULL);
	int memory = fcntl(target->memory, F_DUPFD_CLOEXEC, 0);

	*selection = (struct selection){
		.snapshot = snapshot,
		.target = target,
		.counts_are_current = regions->counts_are_current,
		.in_use = regions->in_use,
		.filter = filter && *filter ? (unsigned)strtoul(filter, NULL, 16) : FILTER_DEFAULT,
	};
	if (memory < 0)
		return error_system("cannot read the process's memory");
	selection->plain = snapshot_add_source(snapshot, memory);
	selection->direct =
		*array_add(&snapshot->sources, direct_memory_open(target, selection->plain));
	return NULL;
}

static void keep(struct selection *selection, struct range range)
{
	if (range_size(range))
		array_add(&selection->chosen, range, selection->source, range.start);
}

static void keep_listed(struct selection *selection, struct range range, const range_list *listed,
			enum rest rest)
{
	array_each(pages, listed) {
		if (rest == REST_ZERO && pages->start > range.start)
			array_add(&selection->chosen, { range.start, pages->start });
		keep(selection, *pages);
		range.start = pages->end;
	}
	if (rest == REST_ZERO && range_size(range))
		array_add(&selection->chosen, range);
}

static struct error *keep_used(struct selection *selection, struct range range, enum rest rest)
{
	AUTO_ARRAY range_list used = { 0 };

	TRY(pages_find(selection->target->pagemap, range, PAGES_IN_USE, &used));
	keep_listed(selection, range, &used, rest);
	return NULL;
}

static void keep_tracked(struct selection *selection, struct range range)
{
	AUTO_ARRAY range_list used = { 0 };

	array_push(&used, range);
	range_list_keep(&used, selection->in_use);
	keep_listed(selection, range, &used, REST_ZERO);
}

static struct error *add_anonymous(struct selection *selection, struct region *region,
				   struct range range)
{
	bool hugetlb = region->traits & REGION_HUGETLB;
	bool counted = selection->counts_are_current && !hugetlb;

	if (!(selection->filter & (hugetlb ? FILTER_HUGETLB_PRIVATE : FILTER_ANONYMOUS_PRIVATE))) {
		region->mapping.omitted = BY_FILTER;
	} else if (region->traits & REGION_TRACKED) {
		keep_tracked(selection, range);
	} else if (region->traits & REGION_USERFAULT) {
		region->mapping.omitted = "pages that userfaultfd has not supplied";
		return keep_used(selection, range, REST_UNKNOWN);
	} else if (counted && region->resident == range_size(region->mapping.range)) {
		keep(selection, range);
	} else if (counted && !region->resident && !region->swapped) {
		array_add(&selection->chosen, range);
	} else {
		return keep_used(selection, range, REST_ZERO);
	}
	return NULL;
}

/* A page of shared memory may hold data without being mapped in here, so ask its file. */
static bool keep_file_data(struct selection *selection, struct region *region, struct range range)
{
	uint64_t size = 0, page = selection->snapshot->page_size;
	AUTO_CLOSE fd = mapped_file_open(selection->target, selection->snapshot, region, &size);
	uint64_t origin = region->mapping.range.start - region->mapping.file_offset;
	uint64_t from = range.start - origin, end = MIN(range.end - origin, round_up(size, page));
	AUTO_ARRAY range_list data = { 0 };

	if (fd < 0)
		return false;
	for (uint64_t at = from; at < end;) {
		off_t start = lseek(fd, (off_t)at, SEEK_DATA);
		off_t stop = start < 0 ? start : lseek(fd, start, SEEK_HOLE);

		if (stop < 0 && errno != ENXIO)
			return false;
		if (stop <= start || (uint64_t)start >= end)
			break;
		at = MIN(round_up((uint64_t)stop, page), end);
		range_list_add(&data, (struct range){ origin + round_down((uint64_t)start, page),
						      origin + at });
	}
	if (origin + end < range.end)
		region->mapping.omitted = "past the end of its file";
	keep_listed(selection, (struct range){ range.start, origin + MAX(from, end) }, &data,
		    REST_ZERO);
	return true;
}

static struct error *add_shared(struct selection *selection, struct region *region,
				struct range range)
{
	struct mapping *mapping = &region->mapping;
	bool hugetlb = region->traits & REGION_HUGETLB;
	bool anonymous = mapping->flags & MAPPING_DELETED || !mapping_has_file(mapping);
	unsigned bit = hugetlb	   ? FILTER_HUGETLB_SHARED
		       : anonymous ? FILTER_ANONYMOUS_SHARED
				   : FILTER_FILE_SHARED;
	bool safe_to_fault = !hugetlb && !(region->traits & REGION_USERFAULT);
	AUTO_ARRAY range_list mapped = { 0 };
	uint64_t unmapped = range_size(range);

	if (!(selection->filter & bit)) {
		mapping->omitted = BY_FILTER;
		return NULL;
	}
	if (safe_to_fault && keep_file_data(selection, region, range))
		return NULL;
	TRY(pages_find(selection->target->pagemap, range, PAGES_IN_USE, &mapped));
	array_each(pages, &mapped)
		unmapped -= range_size(*pages);
	if (!unmapped || (safe_to_fault && selection->blind_reads + unmapped <= BLIND_READ_LIMIT)) {
		selection->blind_reads += unmapped;
		keep(selection, range);
	} else {
		selection->hidden += unmapped;
		mapping->omitted = "shared pages that this process has not touched";
		keep_listed(selection, range, &mapped, REST_UNKNOWN);
	}
	return NULL;
}

static struct error *add_private_file(struct selection *selection, struct region *region,
				      struct range range)
{
	struct mapping *mapping = &region->mapping;
	bool in_module = range_has(selection->module, mapping->range.start);
	bool readable = mapping->flags & MAPPING_READ;
	bool small = (in_module || range_size(mapping->range) <= WHOLE_FILE_LIMIT) &&
		     !(region->traits & (REGION_HUGETLB | REGION_USERFAULT));
	AUTO_ARRAY range_list modified = { 0 };

	if (selection->filter & FILTER_ANONYMOUS_PRIVATE &&
	    (!selection->counts_are_current || region->modified || region->swapped ||
	     region->traits & REGION_HUGETLB))
		TRY(pages_find(selection->target->pagemap, range, PAGES_MODIFIED, &modified));
	if (readable && (selection->filter & FILTER_FILE_PRIVATE ||
			 (small && (modified.count || mapping->flags & MAPPING_DELETED)))) {
		keep(selection, range);
	} else {
		mapping->omitted =
			selection->filter & FILTER_ANONYMOUS_PRIVATE ? IN_ITS_FILE : BY_FILTER;
		keep_listed(selection, range, &modified, REST_UNKNOWN);
	}
	return NULL;
}

static struct error *add_range(struct selection *selection, struct region *region,
			       struct range range)
{
	if (region->mapping.flags & MAPPING_SHARED)
		return add_shared(selection, region, range);
	if (region_is_anonymous(region))
		return add_anonymous(selection, region, range);
	return add_private_file(selection, region, range);
}

/* A module's first page and notes identify its file, so they are kept whatever the filter says. */
static void keep_module_identity(struct selection *selection, const struct mapping *mapping)
{
	struct extent everything = { { 0, INT64_MAX }, selection->source };
	uint64_t start = mapping->range.start, page = selection->snapshot->page_size;
	struct module_header header;

	if (!mapping_has_file(mapping) || mapping->flags & MAPPING_SHARED ||
	    !(mapping->flags & MAPPING_READ))
		return;
	if (!mapping->file_offset &&
	    module_header_read(&(extent_list){ &everything, 1, 1 }, start, &header)) {
		selection->module = header.range;
		selection->module_pages.count = 0;
		array_add(&selection->module_pages, start, start + page);
		for (size_t i = 0; i < header.note_count; i++)
			array_add(&selection->module_pages,
				  round_down(header.notes[i].range.start, page),
				  round_up(header.notes[i].range.end, page));
	}
	array_each(pages, &selection->module_pages)
		keep(selection, range_overlap(*pages, mapping->range));
}

static struct error *add_wanted_parts(struct selection *selection, struct region *region)
{
	const range_list *only = selection->only;
	struct range whole = region->mapping.range;
	uint64_t wanted = 0;

	for (size_t i = range_scan_start(only, whole.start);
	     i < only->count && only->items[i].start < whole.end; i++) {
		struct range part = range_overlap(only->items[i], whole);

		if (range_size(part))
			TRY(add_range(selection, region, part));
		wanted += range_size(part);
	}
	if (wanted < range_size(whole) && !region->mapping.omitted)
		region->mapping.omitted = "stacks only";
	return NULL;
}

static struct error *selection_add(struct selection *selection, struct region *region)
{
	struct mapping *mapping = &region->mapping;
	bool exclusive = selection->counts_are_current && region_is_anonymous(region) &&
			 !region->traits && !region->shared && !region->swapped;

	selection->source = exclusive ? selection->direct : selection->plain;
	if (text_equal(mapping->path, "[vdso]")) {
		keep(selection, mapping->range);
	} else if (region_is_special(region)) {
		mapping->omitted = "provided by the kernel";
	} else if (region->traits & REGION_DEVICE) {
		mapping->omitted = "device memory";
	} else if (region->traits & REGION_DONT_DUMP) {
		mapping->omitted = "MADV_DONTDUMP";
	} else {
		keep_module_identity(selection, mapping);
		return selection->only ? add_wanted_parts(selection, region)
				       : add_range(selection, region, mapping->range);
	}
	return NULL;
}

static void selection_end(struct selection *selection)
{
	memory_sort(&selection->chosen);
	array_free(&selection->module_pages);
	if (selection->hidden)
		snapshot_add_problem(selection->snapshot, "memory",
				     "as root, pcap can tell which pages of ordinary shared memory "
				     "are in use",
				     "%" PRIu64 " bytes of shared memory that the process has not "
				     "touched were left out, because reading could allocate them",
				     selection->hidden);
}

struct error *selection_choose(const struct target *target, struct regions *regions,
			       struct snapshot *snapshot, bool (*wanted)(const struct region *),
			       const range_list *only, extent_list *ret)
{
	struct selection selection;
	struct error *error = selection_begin(&selection, target, regions, snapshot);

	selection.only = only;
	array_each(region, &regions->list)
		if (!error && (!wanted || wanted(region)))
			error = selection_add(&selection, region);
	selection_end(&selection);
	*ret = selection.chosen;
	return error;
}
