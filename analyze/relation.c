#include "analyze/relation.h"

#include "analyze/merging.h"
#include "analyze/saved/reading.h"
#include "lib/base/cancel.h"
#include "lib/base/text.h"

/* Fewer rows than this are scanned faster than they are indexed. */
#define SMALL_PART 16
/* A GPU has too many lanes for each to have an index. */
#define SMALL_LANE 512

struct index {
	bool built;
	ARRAY(struct index_entry) entries;
};

static enum role role_of(const char *name, enum grain grain)
{
	static const struct {
		const char *name;
		enum grain coarsest, finest;
	} roles[] = {
		[ROLE_SNAPSHOT] = { "snapshot", PER_INPUT, PER_THREAD },
		[ROLE_DEVICE] = { "device", PER_PROGRAM, PER_THREAD },
		[ROLE_DEVICE_KIND] = { "device_kind", PER_PROGRAM, PER_THREAD },
		[ROLE_MODULE] = { "module", PER_MODULE, PER_MODULE },
		[ROLE_THREAD] = { "thread", PER_THREAD, PER_THREAD },
		[ROLE_LANE] = { "lane", PER_THREAD, PER_THREAD },
	};

	for (enum role role = ROLE_SNAPSHOT; role <= ROLE_LANE; role++)
		if (text_equal(name, roles[role].name) && grain >= roles[role].coarsest &&
		    grain <= roles[role].finest)
			return role;
	return ROLE_NONE;
}

void relation_init(struct relation *relation, const struct table *table, struct world *world)
{
	*relation = (struct relation){ table, world, world->generation };
	for (size_t i = 0; table->schema->columns[i].name; i++)
		relation->roles[i] = (uint8_t)role_of(table->schema->columns[i].name, table->grain);
}

static void free_index(void *pointer)
{
	struct index *index = pointer;

	array_free(&index->entries);
	free(index);
}

void relation_free(struct relation *relation)
{
	array_free(&relation->parts);
	map_free(&relation->indexes, free_index);
}

static void divide_program(struct relation *relation, struct input *input, struct program *program)
{
	if (relation->table->grain == PER_PROGRAM) {
		array_add(&relation->parts, { relation->world, input, program });
		return;
	}
	program_find_all_modules(program);
	array_each(module, &program->modules)
		array_add(&relation->parts, { relation->world, input, program, *module });
}

static void divide(struct relation *relation)
{
	struct world *world = relation->world;
	enum grain grain = relation->table->grain;

	if (grain == PER_WORLD) {
		array_add(&relation->parts, { world });
	} else if (grain == PER_THREAD) {
		array_each(actor, &world->actors)
			array_add(&relation->parts,
				  { world, actor->input, actor->program, .actor = actor });
	} else if (grain == PER_INPUT) {
		array_each(input, &world->inputs)
			array_add(&relation->parts, { world, *input });
	} else {
		array_each(input, &world->inputs)
			array_each(program, &(*input)->programs)
				divide_program(relation, *input, *program);
	}
	/* A table of the whole world takes in the databases itself. */
	array_each(saved, &world->saved)
		if (grain != PER_WORLD)
			array_add(&relation->parts, { world, .saved = *saved });
}

struct range relation_all_parts(struct relation *relation)
{
	if (!relation->divided)
		divide(relation);
	relation->divided = true;
	return (struct range){ 0, relation->parts.count };
}

static struct cell part_cell(const struct part *part, enum role role)
{
	switch (role) {
	case ROLE_SNAPSHOT:
		return cell_integer(part->input->id);
	case ROLE_DEVICE:
		return cell_integer(input_device_id(part->input, part->program->device));
	case ROLE_DEVICE_KIND:
		return cell_text(part->program->device->kind);
	case ROLE_MODULE:
		return cell_text(part->module->module.path);
	default:
		return cell_integer(part->actor->id);
	}
}

static struct range ids_in(const struct part *part, enum role role)
{
	enum id_kind kind = role == ROLE_SNAPSHOT ? ID_SNAPSHOT
			    : role == ROLE_DEVICE ? ID_DEVICE
						  : ID_THREAD;
	uint64_t first = (uint64_t)(part->saved ? part->saved->before[kind] + 1
						: part_cell(part, role).integer);

	return (struct range){ first,
			       first + (part->saved ? (uint64_t)part->saved->counts[kind] : 1) };
}

/* Parts are in the order of every id. Counts those whose ids are all lower, or `or_has` it. */
static uint64_t count_parts_below(struct relation *relation, enum role role, uint64_t id,
				  bool or_has)
{
	struct range unsure = relation_all_parts(relation);

	while (range_size(unsure)) {
		uint64_t middle = unsure.start + range_size(unsure) / 2;
		struct range ids = ids_in(&relation->parts.items[middle].part, role);

		if ((or_has ? ids.start : ids.end) <= id)
			unsure.start = middle + 1;
		else
			unsure.end = middle;
	}
	return unsure.start;
}

struct range relation_parts_of(struct relation *relation, enum role role, struct maybe id)
{
	if (!id.known)
		return (struct range){ 0 };
	return (struct range){ count_parts_below(relation, role, id.value, false),
			       count_parts_below(relation, role, id.value, true) };
}

bool walk_has_saved(const struct walk *walk, const struct relation *relation)
{
	return range_size(walk->parts) && relation->parts.items[walk->parts.end - 1].part.saved;
}

/* Every row's item is the saved table. */
static struct rows list_saved(const struct part *part, const struct table_schema *schema)
{
	struct saved_table *table = saved_table(part->saved, schema);

	if (schema == &variables_schema || schema == &globals_schema)
		saved_add_pointers(part->saved, part->world);
	return (struct rows){ table, table->count };
}

static const struct lane *lane_in(const struct part *part, uint8_t slot)
{
	return slot ? &part->actor->thread->lanes.items[slot - 1] : NULL;
}

static struct rows rows_at(struct relation *relation, struct position at)
{
	const struct table *table = relation->table;
	struct listed_part *listed = &relation->parts.items[at.part];

	if (at.slot)
		return table->list_lane(&listed->part, lane_in(&listed->part, at.slot));
	if (!listed->listed && listed->part.saved)
		listed->rows = list_saved(&listed->part, table->schema);
	else if (!listed->listed)
		listed->rows = table->list ? table->list(&listed->part)
					   : (struct rows){ listed, !table->list_lane };
	listed->listed = true;
	return listed->rows;
}

static void cut_to_ranges(struct walk *walk)
{
	struct rows *rows = &walk->rows;

	rows->count = range_count_up_to(rows->items, rows->count, rows->item_size,
					walk->highest_start.value);

	size_t begun = range_count_up_to(rows->items, rows->count, rows->item_size,
					 walk->lowest_end.value);

	/* One may start there, and the one before it end there. */
	walk->at.row = (uint32_t)(begun - MIN(begun, 2));
}

static void enter_part(struct walk *walk, struct relation *relation, uint32_t number)
{
	const struct part *part = &relation->parts.items[number].part;
	const struct thread *thread =
		relation->table->list_lane && part->actor ? part->actor->thread : NULL;
	bool wanted = !walk->module_hash.known ||
		      cell_hash(0, part_cell(part, ROLE_MODULE)) == walk->module_hash.value;

	walk->at = (struct position){ number };
	walk->last_slot = thread ? (uint8_t)thread->lanes.count : 0;
	if (thread && walk->lane.known) {
		const struct lane *lane = thread_lane(thread, walk->lane.value);

		wanted = lane;
		walk->at.slot = walk->last_slot =
			lane ? (uint8_t)(lane - thread->lanes.items + 1) : 0;
	}
	walk->rows = wanted ? rows_at(relation, walk->at) : (struct rows){ 0 };
	if (walk->lowest_end.known && !part->saved)
		cut_to_ranges(walk);
}

static const void *item_at(const struct walk *walk)
{
	return (const char *)walk->rows.items + walk->at.row * walk->rows.item_size;
}

static bool settle(struct walk *walk, struct relation *relation)
{
	for (;;) {
		for (; walk->at.row < walk->rows.count; walk->at.row++)
			if (!walk->name ||
			    !strcmp(relation->table->name_of(item_at(walk)), walk->name))
				return true;
		if (walk->at.slot < walk->last_slot)
			walk_jump(walk, relation,
				  (struct position){ walk->at.part, 0, walk->at.slot + 1 });
		else if (walk->at.part + 1 < walk->parts.end)
			enter_part(walk, relation, walk->at.part + 1);
		else
			return false;
	}
}

bool walk_start(struct walk *walk, struct relation *relation)
{
	if (!range_size(walk->parts))
		return false;
	enter_part(walk, relation, (uint32_t)walk->parts.start);
	return settle(walk, relation);
}

bool walk_next(struct walk *walk, struct relation *relation)
{
	walk->at.row++;
	return settle(walk, relation);
}

void walk_jump(struct walk *walk, struct relation *relation, struct position position)
{
	walk->at = position;
	walk->rows = rows_at(relation, position);
}

void row_move(struct row *row, const struct relation *relation, const struct walk *walk)
{
	row->part = &relation->parts.items[walk->at.part].part;
	row->lane = lane_in(row->part, walk->at.slot);
	row->item = item_at(walk);
	row->index = walk->at.row;
	row->valued = row->rendered = false;
	if (row->scratch.blocks.count)
		arena_reset(&row->scratch);
}

void row_free(struct row *row)
{
	arena_free(&row->scratch);
	buffer_free(&row->rendering.text);
	lane_trace_free(&row->trace);
}

struct cell relation_cell(const struct relation *relation, struct row *row, int column)
{
	enum role role = relation->roles[column];

	if (row->part->saved) {
		if (relation->table->schema->columns[column].ids == ID_STACK)
			world_call_tree(relation->world);
		return saved_renumbered((struct saved_table *)row->item, row->index, column);
	}
	if (role == ROLE_LANE)
		return row->lane ? cell_integer(row->lane->number) : NULL_CELL;
	return role ? part_cell(row->part, role) : relation->table->cell(row, column);
}

static int compare_entries(const void *a, const void *b)
{
	const struct index_entry *left = a, *right = b;

	return COMPARE(left->hash, right->hash) ?: COMPARE(left->position.part, right->position.part) ?:
		COMPARE(left->position.slot, right->position.slot) ?: COMPARE(left->position.row, right->position.row);
}

static void build_index(struct relation *relation, struct walk walk, uint64_t columns,
			struct index *index)
{
	struct row row = { 0 };

	for (bool more = walk_start(&walk, relation); more && !work_cancelled;
	     more = walk_next(&walk, relation)) {
		uint64_t hash = 0;

		row_move(&row, relation, &walk);
		for (uint64_t left = columns; left; left &= left - 1)
			hash = cell_hash(hash,
					 relation_cell(relation, &row, __builtin_ctzll(left)));
		array_add(&index->entries, hash, walk.at);
	}
	row_free(&row);
	array_sort(&index->entries, compare_entries);
	index->built = true;
}

static const struct index_entry *first_from(const struct index *index, uint64_t hash, bool after)
{
	size_t low = 0;

	for (size_t high = index->entries.count; low < high;) {
		size_t middle = low + (high - low) / 2;
		uint64_t found = index->entries.items[middle].hash;

		if (found < hash || (after && found == hash))
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &index->entries.items[low] : index->entries.items;
}

static bool is_small(struct relation *relation, struct walk walk)
{
	if (range_size(walk.parts) != 1 || !walk_start(&walk, relation))
		return range_size(walk.parts) <= 1;

	const struct program *program = relation->parts.items[walk.at.part].part.program;

	return walk.rows.count < (relation->table->list_lane && program && program_dialect(program)
					  ? SMALL_LANE
					  : SMALL_PART);
}

bool relation_probe(struct relation *relation, const struct walk *walk, uint64_t columns,
		    uint64_t hash, struct matches *ret)
{
	struct walk whole = { walk->parts, walk->lane };

	if (is_small(relation, whole))
		return false;

	uint64_t key =
		hash_number(hash_number(hash_number(whole.parts.start, whole.parts.end), columns),
			    whole.lane.known ? whole.lane.value : MOST_LANES);
	struct index *index = map_get(&relation->indexes, key);

	if (!index) {
		map_put(&relation->indexes, key, NEW(struct index));
		return false;
	}
	if (!index->built)
		build_index(relation, whole, columns, index);
	*ret = (struct matches){ first_from(index, hash, false), first_from(index, hash, true) };
	return true;
}
