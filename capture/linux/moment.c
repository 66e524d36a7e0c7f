#include "capture/linux/moment.h"

#include "capture/linux/selection.h"
#include "lib/base/map.h"
#include "lib/base/text.h"
#include "lib/base/workers.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#define PIECE_SIZE (64 * KIB)
#define PIECES_PER_WORKER 32
#define MOST_WORKERS 8

struct comparison {
	const extent_list *copied, *now;
	range_list pieces;
	_Atomic bool differs;
};

static void compare_piece(void *context, size_t index)
{
	struct comparison *comparison = context;
	struct range piece = comparison->pieces.items[index];
	_Alignas(64) uint8_t copied[PIECE_SIZE], now[PIECE_SIZE];

	if (comparison->differs)
		return;

	size_t size =
		memory_read(comparison->copied, piece.start, copied, to_size(range_size(piece)));

	if (memcmp(copied, now, memory_read(comparison->now, piece.start, now, size)) != 0)
		comparison->differs = true;
}

static void add_pieces(range_list *pieces, struct range range)
{
	for (; range.start < range.end; range.start += PIECE_SIZE)
		array_add(pieces, range.start, MIN(range.start + PIECE_SIZE, range.end));
}

/* Where both are known. A page that was a hole may have been written since, and the reverse. */
static bool differs(const extent_list *copied, const extent_list *now, struct range range)
{
	struct comparison comparison = { copied, now };

	for (size_t i = range_scan_start(now, range.start);
	     i < now->count && now->items[i].range.start < range.end; i++) {
		struct range part = range_overlap(now->items[i].range, range);

		for (size_t k = range_scan_start(copied, part.start);
		     k < copied->count && copied->items[k].range.start < part.end; k++)
			if (now->items[i].source || copied->items[k].source)
				add_pieces(&comparison.pieces,
					   range_overlap(copied->items[k].range, part));
	}
	workers_for_each(comparison.pieces.count,
			 MIN(MOST_WORKERS, 1 + comparison.pieces.count / PIECES_PER_WORKER),
			 compare_piece, &comparison);
	array_free(&comparison.pieces);
	return comparison.differs;
}

/* The child of a vfork runs on in its parent's memory. */
static bool lends_all_memory(const struct snapshot *snapshot)
{
	static const char *const calls[] = { "vfork", "clone", "clone3", NULL };

	array_each(thread, &snapshot_host(snapshot)->threads)
		if (!thread->registers.count && text_is_among(thread->syscall_name, calls))
			return true;
	return false;
}

/* A private page follows its file until the process writes to it. Nobody writes to a module's. */
static void list_exposed(const struct regions *regions, bool all, struct regions *out)
{
	struct map modules = { 0 };

	array_each(region, &regions->list)
		if (region->inode && region->mapping.flags & MAPPING_EXECUTE)
			map_put(&modules, region->inode, out);
	array_each(region, &regions->list)
		if (all || region->mapping.flags & MAPPING_SHARED ||
		    (region->inode && !region_is_anonymous(region) &&
		     !map_get(&modules, region->inode)))
			array_push(&out->list, *region);
	map_free(&modules, NULL);
}

static struct error *select_again(const struct target *target, struct regions *exposed,
				  const range_list *only, struct snapshot *snapshot,
				  extent_list *out)
{
	size_t problems = snapshot->problems.count;
	struct error *error = selection_choose(target, exposed, snapshot, NULL, only, out);

	snapshot->problems.count = problems;
	return error;
}

struct error *moment_confirm_life(const struct target *target)
{
	/* While the memory lasts, the read gives a byte or an error. */
	return pread(target->memory, &(char){ 0 }, 1, 0)
		       ? NULL
		       : error_new("the process ended during the capture");
}

struct error *moment_confirm(const struct target *target, const struct regions *regions,
			     const range_list *only, const extent_list *copied,
			     struct snapshot *snapshot)
{
	AUTO_ARRAY struct regions exposed = { 0 };
	AUTO_ARRAY extent_list now = { 0 };

	list_exposed(regions, lends_all_memory(snapshot), &exposed);
	if (exposed.list.count)
		TRY(select_again(target, &exposed, only, snapshot, &now));
	array_each(region, &exposed.list) {
		const struct mapping *mapping = &region->mapping;

		if (!differs(copied, &now, mapping->range))
			continue;
		snapshot->partial = true;
		snapshot_add_problem(
			snapshot, "memory",
			"capture the processes that share it together, with --job",
			"another process or a device wrote to the mapping at %#" PRIx64
			" (%s) during the copy, so its bytes are not all of one moment",
			mapping->range.start, mapping->path ?: "anonymous");
	}
	return moment_confirm_life(target);
}
