#include "analyze/grouping.h"

/* A group's rows lie far apart. */
#define PREFETCH_ROWS 16

struct grouped_row {
	uint32_t part, row;
};

struct group {
	ARRAY(struct grouped_row) rows;
	size_t width;
	struct cell key[];
};

/* As SQL orders them. A column holds one type, or NULL. */
static int compare_cells(const struct cell *a, const struct cell *b)
{
	if (a->type != b->type || !a->type)
		return COMPARE(a->type, b->type);
	if (a->type == SQLITE_INTEGER)
		return COMPARE(a->integer, b->integer);
	if (a->type == SQLITE_FLOAT)
		return COMPARE(a->real, b->real);

	size_t common = MIN(a->bytes.size, b->bytes.size);

	return (common ? memcmp(a->bytes.data, b->bytes.data, common) : 0)
		       ?: COMPARE(a->bytes.size, b->bytes.size);
}

static int compare_keys(const struct cell *a, const struct cell *b, size_t width)
{
	int order = 0;

	for (size_t i = 0; !order && i < width; i++)
		order = compare_cells(&a[i], &b[i]);
	return order;
}

static bool has_bytes(const struct cell *cell)
{
	return cell->type == SQLITE_TEXT || cell->type == SQLITE_BLOB;
}

static struct group *add_group(struct grouping *grouping, const struct cell *key, size_t width)
{
	struct group *group = arena_alloc(&grouping->arena, sizeof(*group) + width * sizeof(*key));

	group->width = width;
	for (size_t i = 0; i < width; i++) {
		group->key[i] = key[i];
		if (has_bytes(&key[i]))
			group->key[i].bytes.data =
				arena_copy(&grouping->arena, key[i].bytes.data, key[i].bytes.size);
	}
	return *array_add(&grouping->groups, group);
}

void grouping_add(struct grouping *grouping, const struct relation *relation, struct row *row,
		  struct position position)
{
	struct cell key[MOST_GROUPED];
	struct group *group;
	uint64_t hash = 0;
	size_t width = 0;

	for (; grouping->columns[width]; width++) {
		struct cell *cell = &key[width];

		*cell = relation_cell(relation, row, grouping->columns[width] - 1);
		hash = has_bytes(cell)
			       ? hash_bytes(hash, cell->bytes.data, cell->bytes.size)
			       : hash * 1000003 + (cell->type ? (uint64_t)cell->integer : 0);
	}
	while ((group = map_get(&grouping->by_hash, hash)) && compare_keys(group->key, key, width))
		hash++;
	if (!group)
		map_put(&grouping->by_hash, hash, group = add_group(grouping, key, width));
	array_add(&group->rows, position.part, position.row);
}

static int compare_groups(const void *a, const void *b)
{
	const struct group *left = *(struct group *const *)a, *right = *(struct group *const *)b;

	return compare_keys(left->key, right->key, left->width);
}

void grouping_sort(struct grouping *grouping)
{
	array_sort(&grouping->groups, compare_groups);
}

bool grouping_next(struct grouping *grouping, const struct relation *relation, struct position *ret)
{
	if (grouping->next_group == grouping->groups.count)
		return false;

	const struct group *group = grouping->groups.items[grouping->next_group];
	size_t next = grouping->next_row++,
	       ahead = MIN(next + PREFETCH_ROWS, group->rows.count - 1);
	const struct rows *rows = &relation->parts.items[group->rows.items[ahead].part].rows;
	const char *item =
		(const char *)rows->items + group->rows.items[ahead].row * rows->item_size;

	__builtin_prefetch(item);
	__builtin_prefetch(item + rows->item_size); /* it may straddle two cache lines */
	*ret = (struct position){ group->rows.items[next].part, group->rows.items[next].row };
	if (grouping->next_row == group->rows.count) {
		grouping->next_group++;
		grouping->next_row = 0;
	}
	return true;
}

void grouping_free(struct grouping *grouping)
{
	array_each(group, &grouping->groups)
		array_free(&(*group)->rows);
	array_free(&grouping->groups);
	map_free(&grouping->by_hash, NULL);
	arena_free(&grouping->arena);
	*grouping = (struct grouping){ 0 };
}
