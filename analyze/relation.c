#include "analyze/relation.h"

#include "lib/base/text.h"

/* Fewer rows than this are scanned faster than they are indexed. */
#define SMALL_PART 16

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
	};

	for (enum role role = ROLE_SNAPSHOT; role <= ROLE_THREAD; role++)
		if (text_equal(name, roles[role].name) && grain >= roles[role].coarsest &&
		    grain <= roles[role].finest)
			return role;
	return ROLE_NONE;
}

void relation_init(struct relation *relation, const struct table *table, struct world *world)
{
	*relation = (struct relation){ table, world };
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
}

struct range relation_all_parts(struct relation *relation)
{
	if (!relation->divided)
		divide(relation);
	relation->divided = true;
	return (struct range){ 0, relation->parts.count };
}

struct cell part_cell(const struct part *part, enum role role)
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

/* Parts are in the order of every id. */
static uint64_t count_parts_below(struct relation *relation, enum role role, uint64_t id)
{
	struct range unsure = relation_all_parts(relation);

	while (range_size(unsure)) {
		uint64_t middle = unsure.start + range_size(unsure) / 2;

		if ((uint64_t)part_cell(&relation->parts.items[middle].part, role).integer < id)
			unsure.start = middle + 1;
		else
			unsure.end = middle;
	}
	return unsure.start;
}

struct range relation_parts_of(struct relation *relation, enum role role, struct maybe id)
{
	if (!id.known || id.value == UINT64_MAX)
		return (struct range){ 0 };
	return (struct range){ count_parts_below(relation, role, id.value),
			       count_parts_below(relation, role, id.value + 1) };
}

const struct rows *relation_rows(struct relation *relation, size_t part)
{
	struct listed_part *listed = &relation->parts.items[part];

	if (!listed->listed)
		listed->rows = relation->table->list ? relation->table->list(&listed->part)
						     : (struct rows){ listed, 1 };
	listed->listed = true;
	return &listed->rows;
}

void row_move(struct row *row, struct relation *relation, struct position position)
{
	const struct listed_part *listed = &relation->parts.items[position.part];

	row->part = &listed->part;
	row->item = (const char *)listed->rows.items + position.row * listed->rows.item_size;
	row->index = position.row;
	row->valued = row->rendered = false;
	arena_reset(&row->scratch);
}

void row_free(struct row *row)
{
	arena_free(&row->scratch);
	buffer_free(&row->rendering.text);
}

struct cell relation_cell(const struct relation *relation, struct row *row, int column)
{
	enum role role = relation->roles[column];

	return role ? part_cell(row->part, role) : relation->table->cell(row, column);
}

static int compare_entries(const void *a, const void *b)
{
	const struct index_entry *left = a, *right = b;

	return COMPARE(left->hash, right->hash) ?: COMPARE(left->position.part, right->position.part) ?:
		COMPARE(left->position.row, right->position.row);
}

static void build_index(struct relation *relation, struct range parts, uint64_t columns,
			struct index *index)
{
	struct row row = { 0 };

	for (struct position at = { (uint32_t)parts.start }; at.part < parts.end; at.part++) {
		for (at.row = 0; at.row < relation_rows(relation, at.part)->count; at.row++) {
			uint64_t hash = 0;

			row_move(&row, relation, at);
			for (uint64_t left = columns; left; left &= left - 1)
				hash = cell_hash(
					hash, relation_cell(relation, &row, __builtin_ctzll(left)));
			array_add(&index->entries, hash, at);
		}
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

bool relation_probe(struct relation *relation, struct range parts, uint64_t columns, uint64_t hash,
		    struct matches *ret)
{
	if (!range_size(parts) ||
	    (range_size(parts) == 1 && relation_rows(relation, parts.start)->count < SMALL_PART))
		return false;

	uint64_t key = hash_number(hash_number(hash_number(0, parts.start), parts.end), columns);
	struct index *index = map_get(&relation->indexes, key);

	if (!index) {
		map_put(&relation->indexes, key, NEW(struct index));
		return false;
	}
	if (!index->built)
		build_index(relation, parts, columns, index);
	*ret = (struct matches){ first_from(index, hash, false), first_from(index, hash, true) };
	return true;
}
