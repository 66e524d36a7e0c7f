/*
 * libomp links tasks without saying why. Only a parent's table has addresses, and for each it lists
 * just the last writer and the readers since. An edge gets an address where that leaves no doubt.
 */
#include "capture/openmp/libomp.h"

enum {
	NODE_SUCCESSORS = 0,
	NODE_TASK = 8,
	CELL_NEXT = 8,
	TABLE_BUCKETS = 0,
	TABLE_SIZE = 8,
	TABLE_ALL_MEMORY = 16,
	ENTRY_WRITER = 8,
	ENTRY_READERS = 16,
	ENTRY_EARLIER_READERS = 24,
	ENTRY_NEXT = 48,
	MOST_BUCKETS = 1 << 22,
	MOST_COMPARED_ADDRESSES = 64,
};

#define SEVERAL UINT64_MAX

/* Where the tables list one task, and which addresses it can have named. */
struct listing {
	struct mention {
		uint64_t address;
		unsigned role; /* the field of the entry */
		struct mention *next;
	} * mentions;
	uint64_t only_address; /* 0 for none so far, or SEVERAL */
	uint32_t open_successors;
	struct edge {
		struct listing *predecessor;
		struct edge *next;
	} * edges;
};

static struct listing *listing_of(const struct omp_task *task, struct map *listings)
{
	struct listing *listing = map_get(listings, task->address);

	if (!listing) {
		listing = arena_alloc(&task->runtime->openmp->state, sizeof(*listing));
		map_put(listings, task->address, listing);
	}
	return listing;
}

static void allow(struct listing *listing, uint64_t address)
{
	listing->only_address =
		!listing->only_address || listing->only_address == address ? address : SEVERAL;
}

/* NULL for a task that has ended, and for a `taskwait depend`. */
static struct omp_task *task_of_node(struct omp_runtime *runtime, uint64_t node)
{
	uint64_t body = node ? omp_word(runtime, node + NODE_TASK) : 0;

	return body && omp_word(runtime, body - KMP_TASK_SIZE + KMP_TASK_DEPEND_NODE) == node
		       ? libomp_task_at(runtime, body - KMP_TASK_SIZE)
		       : NULL;
}

/* Follows a list, and ends it if it comes back to a cell that it has passed. */
struct walk {
	uint64_t at, mark, steps;
};

static void advance(const struct omp_runtime *runtime, struct walk *walk, uint64_t next_offset)
{
	if (!(walk->steps & (walk->steps - 1)))
		walk->mark = walk->at;
	walk->steps++;
	walk->at = omp_word(runtime, walk->at + next_offset);
	if (walk->at == walk->mark || runtime->openmp->over_limit)
		walk->at = 0;
}

static void note_mention(struct omp_runtime *runtime, uint64_t node, struct mention mention,
			 struct map *listings)
{
	const struct omp_task *task = task_of_node(runtime, node);

	if (!task)
		return;

	struct listing *listing = listing_of(task, listings);

	mention.next = listing->mentions;
	listing->mentions = arena_copy(&runtime->openmp->state, &mention, sizeof(mention));
	allow(listing, mention.address);
}

static void read_entry(struct omp_runtime *runtime, uint64_t entry, struct map *listings)
{
	uint64_t address = omp_word(runtime, entry);

	note_mention(runtime, omp_word(runtime, entry + ENTRY_WRITER),
		     (struct mention){ address, ENTRY_WRITER }, listings);
	for (unsigned role = ENTRY_READERS; role <= ENTRY_EARLIER_READERS; role += 8)
		for (struct walk cell = { omp_word(runtime, entry + role) }; cell.at;
		     advance(runtime, &cell, CELL_NEXT))
			note_mention(runtime, omp_word(runtime, cell.at),
				     (struct mention){ address, role }, listings);
}

static void read_table(struct omp_runtime *runtime, uint64_t table, struct map *listings)
{
	struct openmp *openmp = runtime->openmp;
	uint64_t buckets = omp_word(runtime, table + TABLE_BUCKETS),
		 size = omp_word(runtime, table + TABLE_SIZE);
	size_t entries = 0;

	/* The buckets follow the header. */
	if (buckets - table > 64 || size > MOST_BUCKETS)
		return;
	note_mention(runtime, omp_word(runtime, table + TABLE_ALL_MEMORY),
		     (struct mention){ SEVERAL }, listings);
	for (uint64_t i = 0; i < size && !openmp->over_limit; i++) {
		for (struct walk entry = { omp_word(runtime, buckets + 8 * i) }; entry.at;
		     advance(runtime, &entry, ENTRY_NEXT)) {
			read_entry(runtime, entry.at, listings);
			openmp->over_limit |= ++entries > openmp->task_limit;
		}
	}
}

static void read_successors(struct omp_task *task, uint64_t node, struct map *listings)
{
	struct omp_runtime *runtime = task->runtime;
	struct listing *listing = listing_of(task, listings);

	for (struct walk cell = { omp_word(runtime, node + NODE_SUCCESSORS) }; cell.at;
	     advance(runtime, &cell, CELL_NEXT)) {
		struct omp_task *successor = task_of_node(runtime, omp_word(runtime, cell.at));

		if (!successor || successor == task || successor->state != TASK_BLOCKED) {
			allow(listing, SEVERAL);
			continue;
		}

		struct listing *later = listing_of(successor, listings);

		if (later->edges && later->edges->predecessor == listing)
			continue; /* linked once for each address */
		later->edges =
			arena_copy(&runtime->openmp->state, &(struct edge){ listing, later->edges },
				   sizeof(struct edge));
		listing->open_successors++;
		array_add(&runtime->openmp->dependencies, successor, task);
	}
}

void libomp_read_dependencies(struct omp_task *task, struct map *listings)
{
	struct omp_runtime *runtime = task->runtime;
	uint64_t table = omp_word(runtime, task->address + KMP_TASK_DEPEND_TABLE);
	uint64_t node =
		task->is_explicit ? omp_word(runtime, task->address + KMP_TASK_DEPEND_NODE) : 0;

	if (task->state == TASK_DONE)
		return; /* it is freeing both */
	if (node && task_of_node(runtime, node) == task)
		read_successors(task, node, listings);
	if (table)
		read_table(runtime, table, listings);
}

/* An address that a task named is either still listed, or has passed to one of its successors. */
static void pass_addresses_back(struct map *listings)
{
	AUTO_ARRAY ARRAY(struct listing *) ready = { 0 };

	for (size_t i = 0; i < listings->capacity; i++) {
		struct listing *listing = listings->slots[i].value;

		if (listing && !listing->open_successors)
			array_add(&ready, listing);
	}
	while (ready.count) {
		struct listing *listing = ready.items[--ready.count];

		for (const struct edge *edge = listing->edges; edge; edge = edge->next) {
			allow(edge->predecessor, listing->only_address ?: SEVERAL);
			if (!--edge->predecessor->open_successors)
				array_add(&ready, edge->predecessor);
		}
	}
}

static uint64_t sole_address(const struct listing *listing)
{
	return listing->open_successors || listing->only_address == SEVERAL ? 0
									    : listing->only_address;
}

static uint64_t common_address(const struct listing *earlier, const struct listing *later)
{
	unsigned budget = MOST_COMPARED_ADDRESSES * MOST_COMPARED_ADDRESSES;

	for (const struct mention *after = later->mentions; after; after = after->next)
		for (const struct mention *before = earlier->mentions; before && budget;
		     before = before->next, budget--)
			if (before->address == after->address && before->role != after->role &&
			    after->address != SEVERAL)
				return after->address;
	return sole_address(later) ?: sole_address(earlier);
}

void libomp_name_dependencies(struct omp_runtime *runtime, struct map *listings)
{
	if (runtime->openmp->over_limit)
		return;
	pass_addresses_back(listings);
	array_each(edge, &runtime->openmp->dependencies)
		if (edge->task->runtime == runtime)
			edge->address = common_address(listing_of(edge->predecessor, listings),
						       listing_of(edge->task, listings));
}
