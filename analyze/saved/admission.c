#include "analyze/saved/admission.h"

#include "analyze/chapel.h"
#include "analyze/saved/reading.h"
#include "analyze/table.h"
#include "lib/base/text.h"

enum overlap { OVERLAP_NONE, OVERLAP_PARTIAL, OVERLAP_WHOLE };

/* The path tells apart cores that record no host or time. */
static const int identifying[] = { snapshots_host, snapshots_pid, snapshots_rank,
				   snapshots_taken_at, snapshots_path };

static uint64_t add_to_key(uint64_t key, int column, struct cell cell)
{
	if (column == snapshots_path && cell.type == SQLITE_TEXT)
		return hash_text(key, basename((const char *)cell.bytes.data));
	return cell_hash(hash_number(key, (uint64_t)column), cell);
}

static void note_inputs(struct map *seen, struct world *world)
{
	array_each(input, &world->inputs) {
		struct row row = { &(struct part){ world, *input } };
		uint64_t key = 0;

		for (size_t i = 0; i < COUNT_OF(identifying); i++)
			key = add_to_key(key, identifying[i],
					 snapshots_table.cell(&row, identifying[i]));
		map_put(seen, key, seen);
		arena_free(&row.scratch);
	}
}

/* Notes its snapshots only if none of them has been seen. */
static enum overlap note_saved(struct map *seen, struct saved *saved)
{
	struct saved_table *table = saved_table(saved, &snapshots_schema);
	AUTO_FREE uint64_t *keys = must_alloc(table->count + 1, sizeof(*keys));
	size_t repeated = 0;

	for (size_t row = 0; row < table->count; row++) {
		for (size_t i = 0; i < COUNT_OF(identifying); i++)
			keys[row] = add_to_key(keys[row], identifying[i],
					       saved_cell(table, row, identifying[i]));
		repeated += map_get(seen, keys[row]) != NULL;
	}
	for (size_t row = 0; !repeated && row < table->count; row++)
		map_put(seen, keys[row], seen);
	return !repeated ? OVERLAP_NONE : repeated < table->count ? OVERLAP_PARTIAL : OVERLAP_WHOLE;
}

static int compare_sizes(const void *a, const void *b)
{
	const struct saved *left = **(struct saved * *const *)a,
			   *right = **(struct saved * *const *)b;

	return COMPARE(right->counts[ID_SNAPSHOT], left->counts[ID_SNAPSHOT])
		       ?: COMPARE(*(struct saved * *const *)a, *(struct saved * *const *)b);
}

/* The largest go first, so that a merged database stands in for its parts. */
static struct error *drop_repeats(saved_list *databases, struct world *world)
{
	AUTO_ARRAY ARRAY(struct saved **) by_size = { 0 };
	struct error *error = NULL;
	struct map seen = { 0 };
	size_t dropped = 0;

	array_each(saved, databases)
		array_add(&by_size, saved);
	array_sort(&by_size, compare_sizes);
	note_inputs(&seen, world);
	array_each(each, &by_size) {
		struct saved **saved = *each;
		enum overlap overlap = note_saved(&seen, *saved);

		if (overlap == OVERLAP_PARTIAL && !error)
			error = error_new("%s has some snapshots that other inputs have too, which "
					  "would count twice; leave one out",
					  (*saved)->path);
		if (overlap != OVERLAP_WHOLE)
			continue;
		if (!dropped++)
			text_notice("%s is left out, as is any database whose snapshots are all in "
				    "other inputs",
				    (*saved)->path);
		saved_close(*saved);
		*saved = NULL;
	}
	map_free(&seen, NULL);
	return error;
}

static uint64_t input_log_key(const struct locale *locale)
{
	AUTO_FREE char *format = must_format("1.%d", locale->header.minor);

	return cell_hash(cell_hash(cell_hash(0, cell_text(locale->header.run)), cell_text(format)),
			 cell_integer(locale->header.locale));
}

static uint64_t saved_log_key(struct saved_table *table, size_t row)
{
	uint64_t key = cell_hash(0, saved_cell(table, row, locales_run));

	key = cell_hash(key, saved_cell(table, row, locales_format));
	return cell_hash(key, saved_cell(table, row, locales_locale));
}

/* Returns whether no other holder has it. */
static bool note_log(struct map *holders, uint64_t key, void *holder)
{
	void *before = map_get(holders, key);

	map_put(holders, key, holder);
	return !before || before == holder;
}

/* Among snapshots, the longest copy of a Chapel log counts. A database cannot give its copy up. */
static struct error *refuse_repeated_logs(struct world *world)
{
	struct error *error = NULL;
	struct map holders = { 0 };

	array_each(input, &world->inputs) {
		const struct locale *locale = input_locale(world, *input);

		if (locale)
			note_log(&holders, input_log_key(locale), world);
	}
	array_each(saved, &world->saved) {
		struct saved_table *table = saved_has_table(*saved, locales_schema.name)
						    ? saved_table(*saved, &locales_schema)
						    : NULL;

		for (size_t row = 0; table && !error && row < table->count; row++)
			if (!note_log(&holders, saved_log_key(table, row), *saved))
				error = error_new("%s has a Chapel log that another input has too, "
						  "which would count twice; leave one out",
						  (*saved)->path);
	}
	map_free(&holders, NULL);
	return error;
}

/* Saved stacks can be joined further, but not told apart again. */
static struct error *settle_detail(struct world *world)
{
	const struct saved *first = NULL, *coarsest = NULL;

	array_each(each, &world->saved) {
		const struct saved *saved = *each;

		if (!saved_has_table(saved, stacks_schema.name))
			continue;
		first = first ?: saved;
		coarsest = coarsest && coarsest->detail <= saved->detail ? coarsest : saved;
		if (world->unfolded && !saved->unfolded)
			return error_new("%s was saved without --unfold", saved->path);
		if (saved->unfolded != first->unfolded)
			return error_new("only one of %s and %s was saved with --unfold",
					 first->path, saved->path);
	}
	if (coarsest && world->detail > coarsest->detail)
		return error_new("%s was saved with --detail %s, and has no more", coarsest->path,
				 detail_names[coarsest->detail]);
	world->detail = world->detail ?: coarsest ? coarsest->detail : DETAIL_LINE;
	world->unfolded = first ? first->unfolded : world->unfolded;
	return NULL;
}

struct error *saved_admit(saved_list *databases, struct world *world)
{
	if (databases->count + !!world->inputs.count > 1)
		TRY(drop_repeats(databases, world));
	array_each(saved, databases)
		if (*saved)
			world_add_saved(world, *saved);
	array_free(databases);
	if (world->saved.count)
		TRY(refuse_repeated_logs(world));
	return settle_detail(world);
}
