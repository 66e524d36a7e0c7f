#include "analyze/chapel.h"

#include "lib/base/text.h"
#include "lib/base/workers.h"

#include <inttypes.h>

/* Batches double, so that LIMIT reads little and a whole scan keeps every CPU busy. */
#define FIRST_BATCH 4
#define MOST_WORKERS 64
#define INCOMPLETE "treat the totals as incomplete"

#define add_problem(locale, ...)                                                                   \
	snapshot_add_problem((locale)->input->snapshot, PROBLEM_CHAPEL, __VA_ARGS__)

static struct locale *open_locale(struct world *world, struct input *input)
{
	struct locale locale = { input, .dump = snapshot_dump(input->snapshot, DUMP_CHAPEL) };
	struct error *error = locale.dump ? chapel_header_read(locale.dump, &locale.header) : NULL;

	if (error)
		add_problem(&locale, "copy the file again", "its Chapel log is left out: %s",
			    error->message);
	error_free(error);
	return locale.dump && !error ? arena_copy(&world->arena, &locale, sizeof(locale)) : NULL;
}

static bool same_log(const struct locale *a, const struct locale *b)
{
	return a->header.locale == b->header.locale && a->header.time == b->header.time;
}

/* Of the copies of one log, the best comes last. */
static int compare_copies(const void *a, const void *b)
{
	const struct locale *left = *(struct locale *const *)a, *right = *(struct locale *const *)b;

	return COMPARE(left->header.locale, right->header.locale) ?:
		COMPARE(left->header.time, right->header.time) ?:
		COMPARE(left->dump->size, right->dump->size) ?:
		COMPARE(snapshot_has_host(left->input->snapshot), snapshot_has_host(right->input->snapshot)) ?:
		COMPARE(left->place, right->place);
}

static uint64_t holder_key(const struct locale *locale, struct maybe pid)
{
	return hash_number(hash_text(pid.value, locale->input->snapshot->host),
			   locale->header.locale);
}

/* A locale's children inherit its descriptor, but have none of its tasks. */
static void choose_roles(struct chapel_run *run)
{
	AUTO_ARRAY typeof(run->copies) sorted = { 0 };
	struct map holders = { 0 };

	array_each(copy, &run->copies)
		map_put(&holders, holder_key(*copy, (*copy)->input->snapshot->pid), *copy);
	array_each(copy, &run->copies) {
		struct maybe parent = (*copy)->input->snapshot->ppid;

		if (!parent.value || !map_get(&holders, holder_key(*copy, parent)))
			array_add(&sorted, *copy);
	}
	map_free(&holders, NULL);
	array_sort(&sorted, compare_copies);
	for (size_t i = 0; i < sorted.count; i++) {
		struct locale *copy = sorted.items[i];

		if (i + 1 == sorted.count || !same_log(copy, sorted.items[i + 1])) {
			copy->role = LOCALE_LONGEST;
			array_add(&run->locales, copy);
		} else if (snapshot_has_host(copy->input->snapshot)) {
			copy->role = LOCALE_EARLIER;
		}
	}
}

static void find_locales(struct world *world)
{
	struct map runs = { 0 };

	array_each(input, &world->inputs) {
		struct locale *locale = (*input)->locale = open_locale(world, *input);

		if (!locale)
			continue;

		uint64_t key = hash_text(
			hash_number((uint64_t)locale->header.minor, locale->header.locale_count),
			locale->header.run);

		locale->run =
			map_get(&runs, key) ?: arena_alloc(&world->arena, sizeof(*locale->run));
		locale->place = locale->run->copies.count;
		array_add(&locale->run->copies, locale);
		map_put(&runs, key, locale->run);
	}
	map_free(&runs, NULL);
	array_each(input, &world->inputs)
		if ((*input)->locale && !(*input)->locale->place)
			choose_roles((*input)->locale->run);
}

struct locale *input_locale(struct world *world, struct input *input)
{
	if (!world->locales_found)
		find_locales(world);
	world->locales_found = true;
	return input->locale && input->locale->role != LOCALE_REPEATED ? input->locale : NULL;
}

/* Any reading has the totals. */
static struct chapel_log *log_at_hand(const struct locale *locale, enum chapel_detail detail)
{
	for (size_t i = 0; detail == CHAPEL_TOTALS && i < CHAPEL_DETAILS; i++)
		if (locale->logs[i])
			return locale->logs[i];
	return locale->logs[detail];
}

struct batch {
	enum chapel_detail detail;
	ARRAY(struct locale *) locales;
};

static void read_log(void *context, size_t index)
{
	const struct batch *batch = context;
	struct locale *locale = batch->locales.items[index];

	locale->logs[batch->detail] = chapel_log_read(locale->dump, &locale->header, batch->detail);
}

static void read_batch(struct locale *first, enum chapel_detail detail)
{
	struct chapel_run *run = first->run;
	struct batch batch = { detail };

	run->batch = MIN(MAX(2 * run->batch, FIRST_BATCH), run->copies.count);
	for (size_t i = first->place; i < run->copies.count && batch.locales.count < run->batch;
	     i++)
		if (run->copies.items[i]->role >= first->role &&
		    !log_at_hand(run->copies.items[i], detail))
			array_add(&batch.locales, run->copies.items[i]);
	workers_for_each(batch.locales.count, MOST_WORKERS, read_log, &batch);
	array_free(&batch.locales);
}

struct chapel_log *locale_log(struct locale *locale, enum chapel_detail detail)
{
	if (!log_at_hand(locale, detail))
		read_batch(locale, detail);
	if (!locale->checked)
		locale_check(locale);
	return log_at_hand(locale, detail);
}

/* The latest capture has the most tags. */
static struct chapel_log *read_embedded_names(struct chapel_run *run)
{
	const struct dump *best = NULL;
	struct chapel_header header;

	array_each(copy, &run->copies) {
		const struct dump *names =
			snapshot_dump((*copy)->input->snapshot, DUMP_CHAPEL_NAMES);

		if (names && (!best || names->size > best->size))
			best = names;
	}
	if (!best || run->embedded)
		return run->embedded;

	struct error *error = chapel_header_read(best, &header);
	bool fits = !error && chapel_same_run(&header, &run->copies.items[0]->header);

	error_free(error);
	run->embedded = fits ? chapel_log_read(best, &header, CHAPEL_TOTALS) : NULL;
	return run->embedded;
}

static const struct chapel_log *run_names(struct chapel_run *run)
{
	struct locale *first = run->locales.items[0];

	if (run->names_sought)
		return run->names;
	run->names_sought = true;
	if (!first->header.locale && !log_at_hand(first, CHAPEL_TOTALS))
		read_batch(first, CHAPEL_TOTALS);
	run->names =
		first->header.locale ? read_embedded_names(run) : log_at_hand(first, CHAPEL_TOTALS);
	return run->names;
}

const struct chapel_log *locale_names(struct locale *locale)
{
	return locale->header.minor == 1 ? locale_log(locale, CHAPEL_TOTALS)
					 : run_names(locale->run);
}

const char *locale_file_name(struct locale *locale, int64_t number)
{
	const struct chapel_log *names = locale_names(locale);
	const char *name = names ? map_get(&names->files, (uint64_t)number) : NULL;

	return name && *name && strcmp(name, "<unknown>") != 0 ? name : NULL;
}

const struct chapel_function *locale_function(struct locale *locale, int64_t number)
{
	const struct chapel_log *names = locale_names(locale);

	return names ? map_get(&names->functions, (uint64_t)number) : NULL;
}

static void add_tag_names(struct chapel_run *run, const struct chapel_log *log)
{
	for (size_t i = 0; log && i < log->tags.capacity; i++)
		if (log->tags.slots[i].value)
			map_put(&run->tag_names, log->tags.slots[i].key, log->tags.slots[i].value);
}

/* A name is in the log of the locale that called tagVdebug, which is nearly always 0. */
const char *locale_tag_name(struct locale *locale, int64_t number)
{
	struct chapel_run *run = locale->run;
	const struct chapel_log *names = number < 0 ? NULL : locale_names(locale);
	const char *name = names ? map_get(&names->tags, (uint64_t)number) : NULL;

	if (name || number < 0)
		return name;
	if (!run->tags_gathered) {
		array_each(other, &run->locales)
			add_tag_names(run, locale_log(*other, CHAPEL_TOTALS));
		add_tag_names(run, read_embedded_names(run));
	}
	run->tags_gathered = true;
	return map_get(&run->tag_names, (uint64_t)number);
}

static void check_run(struct locale *asking)
{
	const struct chapel_run *run = asking->run;
	struct locale *first = run->locales.items[0];
	AUTO_ARRAY range_list missing = { 0 };
	bool has_names = first->header.minor == 1 || !first->header.locale;
	uint64_t next = 0;

	array_each(copy, &run->copies)
		has_names |= snapshot_dump((*copy)->input->snapshot, DUMP_CHAPEL_NAMES) != NULL;
	array_each(locale, &run->locales) {
		if ((*locale)->header.locale > next)
			array_add(&missing, next, (*locale)->header.locale);
		next = (*locale)->header.locale + 1;
	}
	if (next < first->header.locale_count)
		array_add(&missing, next, first->header.locale_count);
	if (missing.count) {
		bool one = missing.count == 1 && range_size(*missing.items) == 1;
		AUTO_FREE char *numbers = range_list_text(&missing);

		add_problem(asking, "add what is missing, or " INCOMPLETE,
			    "the Chapel run has %" PRIu32
			    " locales, and the log of locale%s %s is missing",
			    first->header.locale_count, one ? "" : "s", numbers);
	}
	if (!has_names)
		add_problem(asking, "add the log or snapshot of locale 0",
			    "files, functions and tags have no names, which only locale 0 logs");
}

static void check_log(struct locale *locale, const struct chapel_log *log)
{
	const struct chapel_damage *damage = &log->damage;
	uint32_t number = locale->header.locale;

	if (damage->malformed)
		add_problem(locale, "see the table `events`",
			    "locale %" PRIu32 ": malformed lines are left out: %" PRIu64
			    ", the first at byte %" PRIu64,
			    number, damage->malformed, damage->first_malformed);
	if (damage->torn)
		add_problem(locale,
			    "copy the file again, or restore the line end if an editor took it",
			    "locale %" PRIu32
			    ": the last line is torn or has no line end, and is left out",
			    number);
	if (damage->unreadable)
		add_problem(locale, "copy the file again",
			    "locale %" PRIu32 ": the log cannot be read to its end", number);
	if (damage->restarted)
		add_problem(locale, "give each log a file of its own",
			    "locale %" PRIu32 ": a second log starts in the file, and is left out",
			    number);
	if (damage->over_limit)
		add_problem(locale, INCOMPLETE,
			    "locale %" PRIu32
			    ": the log has over %d records or %d tasks; the rest is left out",
			    number, CHAPEL_MOST_RECORDS, CHAPEL_MOST_TASKS);
	if (damage->unmatched)
		add_problem(locale, "expect NULL for what is not known; a task may predate logging",
			    "locale %" PRIu32 ": unmatched task lines: %" PRIu64
			    " of its tasks lack a `task` or `Btask` line",
			    number, damage->unmatched);
	if (log->logging != CHAPEL_STOPPED && !damage->torn &&
	    !snapshot_has_host(locale->input->snapshot))
		add_problem(locale, "-q chapel-tasks shows what was alive",
			    "the log has no End: the program died, still runs, or never called "
			    "stopVdebug");
}

void locale_check(struct locale *locale)
{
	if (!locale || locale->checked)
		return;
	locale->checked = true;
	if (!locale->run->checked)
		check_run(locale);
	locale->run->checked = true;
	check_log(locale, locale_log(locale, CHAPEL_TOTALS));
}

void locale_free(struct locale *locale)
{
	struct chapel_run *run = locale->run;

	for (size_t i = 0; i < CHAPEL_DETAILS; i++)
		if (locale->logs[i])
			chapel_log_destroy(locale->logs[i]);
	chapel_lines_free(&locale->lines);
	if (locale->place)
		return;
	if (run->embedded)
		chapel_log_destroy(run->embedded);
	map_free(&run->tag_names, NULL);
	array_free(&run->copies);
	array_free(&run->locales);
}
