#include "capture/intel/pages.h"

/* The stopped thread itself fetches local memory, a few hundred bytes at a time. */
#define LOCAL_PAGE_SIZE 256
#define LONGEST_RUN (256 * KIB)

/* A value of the map. */
struct page {
	bool readable;
	uint64_t offset; /* in the spool */
};

static uint64_t page_size(const struct pages *pages)
{
	return pages->memory == TILE_LOCAL ? LOCAL_PAGE_SIZE : GLOBAL_PAGE_SIZE;
}

/* Tries for the pages at `start` that are not known yet, and settles at least the first. */
static const struct page *fetch(struct pages *pages, uint64_t start, uint64_t wanted)
{
	struct tile *tile = pages->tile;
	uint64_t unit = page_size(pages), size = 0, offset = tile->spool_size;
	uint64_t allowed = pages->allowance ? *pages->allowance : UINT64_MAX;
	bool readable;

	while (size < MIN(wanted, LONGEST_RUN) && size + unit <= allowed &&
	       !map_get(&pages->offsets, start + size))
		size += unit;
	if (!size)
		return NULL;
	/* The driver reads all or nothing, and does not say where an allocation ends. */
	while (!(readable = tile_spool(tile, pages->thread, pages->memory,
				       (struct range){ start, start + size })) &&
	       size > unit)
		size = round_up(size / 2, unit);
	if (pages->allowance)
		*pages->allowance -= size;
	for (uint64_t at = 0; at < size; at += unit)
		map_put(&pages->offsets, start + at,
			arena_copy(&tile->snapshot->arena, &(struct page){ readable, offset + at },
				   sizeof(struct page)));
	return map_get(&pages->offsets, start);
}

uint64_t pages_keep(struct pages *pages, struct range range)
{
	uint64_t unit = page_size(pages), at = round_down(range.start, unit);

	range.end = MIN(range.end, round_down(UINT64_MAX, unit));
	for (; at < range.end; at += unit) {
		const struct page *page =
			map_get(&pages->offsets, at) ?: fetch(pages, at, range.end - at);

		if (!page || !page->readable)
			break;
	}
	return range_size(range_overlap(range, (struct range){ 0, at }));
}

/* In address order. */
static void list_kept(const struct pages *pages, extent_list *out)
{
	for (size_t i = 0; i < pages->offsets.capacity; i++) {
		const struct map_slot *slot = &pages->offsets.slots[i];
		const struct page *page = slot->value;

		if (page && page->readable)
			array_add(out, { slot->key, slot->key + page_size(pages) },
				  pages->tile->spool, page->offset);
	}
	array_sort(out, range_compare);
}

void pages_spread(struct pages *pages)
{
	AUTO_ARRAY extent_list seeds = { 0 };
	uint64_t reached = 0;

	list_kept(pages, &seeds);
	array_each(seed, &seeds) {
		uint64_t low = seed->range.start;

		if (low < reached)
			continue;
		for (uint64_t step = LONGEST_RUN; step >= page_size(pages);) {
			if (step <= low - reached &&
			    pages_keep(pages, (struct range){ low - step, low }) == step)
				low -= step;
			else
				step /= 2;
		}
		reached = seed->range.start +
			  pages_keep(pages, (struct range){ seed->range.start, UINT64_MAX });
	}
}

static ssize_t read_page(const struct source *source, void *data, size_t size, uint64_t address)
{
	struct pages *pages = (struct pages *)((char *)source - offsetof(struct pages, source));
	uint64_t within = address % page_size(pages);

	size = to_size(MIN(size, page_size(pages) - within));
	if (!pages_keep(pages, (struct range){ address, address + size }))
		return -1;

	const struct page *page = map_get(&pages->offsets, address - within);

	return (ssize_t)source_read(pages->tile->spool, data, size, page->offset + within);
}

void pages_serve(struct pages *pages, extent_list *memory, uint64_t end)
{
	pages->source = (struct source){ read_page, NULL, -1 };
	if (end)
		array_add(memory, { 0, end }, &pages->source);
}

bool pages_read(struct pages *pages, uint64_t address, void *data, size_t size)
{
	return source_read(&pages->source, data, size, address) == size;
}

void pages_finish(struct pages *pages, extent_list *memory)
{
	AUTO_ARRAY extent_list kept = { 0 };
	/* A page may reach past what was served. */
	struct range served = memory->count ? memory->items[0].range : (struct range){ 0 };

	list_kept(pages, &kept);
	memory->count = 0;
	array_each(page, &kept) {
		struct extent *last = array_last(memory);

		if (last && last->range.end == page->range.start &&
		    last->offset + range_size(last->range) == page->offset)
			last->range.end = MIN(page->range.end, served.end);
		else
			memory_add_part(memory, page, served);
	}
	map_free(&pages->offsets, NULL);
}
