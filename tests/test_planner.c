/* Random queries give the same on our virtual tables as on a plain copy. ROUNDS=N tries more. */
#include "tests/support/harness.h"

#include "lib/base/array.h"
#include "lib/base/bytes.h"
#include "schema/schema.h"

#define INPUTS "snap.core tasks.core gpu.xz halo14 part.db"
#define QUERIES_PER_ROUND 300
#define MOST_PAIRS 20000

#define PICK(...)                                                                                  \
	((const char *[]){ __VA_ARGS__ })[random_below(COUNT_OF(((const char *[]){ __VA_ARGS__ })))]

struct sample {
	const struct table_schema *schema;
	uint64_t rows, columns;
};

static ARRAY(struct sample) samples;

static void find_samples(void)
{
	for (const struct table_schema *const *table = schema_tables; *table; table++) {
		struct sample sample = { *table };

		while (sample.schema->columns[sample.columns].name)
			sample.columns++;
		sample.rows = (uint64_t)number_from(
			"panalyze plain.db --format csv 'select count(*) from %s' | tail -n 1",
			sample.schema->name);
		/* The work that a query does may turn more problems up. */
		if (sample.rows && *table != &problems_schema && *table != &findings_schema)
			array_push(&samples, sample);
	}
}

static const struct sample *any_sample(uint64_t most_rows)
{
	const struct sample *sample;

	do
		sample = &samples.items[random_below(samples.count)];
	while (sample->rows > most_rows);
	return sample;
}

/* The first columns are the ids, which narrow a scan in ways of their own. */
static const char *any_column(const struct sample *sample)
{
	uint64_t among = random_below(2) ? sample->columns : MIN(sample->columns, 5);

	return text("\"%s\"", sample->schema->columns[random_below(among)].name);
}

/* The same value in another type or spelling, or one that is nearly the same. */
static const char *disguised(const char *value)
{
	switch (random_below(10)) {
	case 0 ... 2:
		return value;
	case 3 ... 4:
		return text("cast(%s as %s)", value,
			    PICK("text", "real", "integer", "numeric", "blob"));
	case 5:
		return text("upper(%s) collate nocase", value);
	case 6:
		return text("(%s || %s)", PICK("' '", "'0'", "'+'", "printf('%70s', '')"), value);
	default:
		return text("(%s %s)", value,
			    PICK("|| ''", "|| ' '", "|| '.0'", "|| 'e0'", "|| char(12)", "+ 0",
				 "+ 0.0", "+ 0.5", "* -1", "+ null", "+ 4294967296",
				 "* (1 + 2e-16)", "|| char(0)"));
	}
}

static const char *value_in(const struct sample *sample, const char *column, uint64_t row)
{
	return disguised(text("(select %s from plain.%s where rowid = %d)", column,
			      sample->schema->name, (int)row + 1));
}

static const char *comparison(const struct sample *sample, uint64_t row)
{
	const char *column = any_column(sample), *other = any_column(sample);
	const char *value = value_in(sample, column, row), *name = sample->schema->name;

	switch (random_below(12)) {
	case 0:
		return text("a.%s %s %s", column, PICK("is", "<", ">=", "<>", "is not"), value);
	case 1:
		return text("%s = a.%s", value, column);
	case 2 ... 3:
		return text("a.%s in (%s, %s, %s)", column, value, value_in(sample, column, row),
			    value_in(sample, column, random_below(sample->rows)));
	case 4:
		return text("a.%s in (select %s from plain.%s where rowid %% 97 = 1 limit 5)",
			    column, disguised(column), name);
	case 5:
		return text("(a.%s, a.%s) in (select %s, %s from plain.%s limit 3 offset %d)",
			    column, other, column, other, name, (int)row);
	default:
		return text("a.%s = %s", column, value);
	}
}

static const char *condition(const struct sample *sample, uint64_t row, int depth)
{
	if (!depth || !random_below(3))
		return comparison(sample, row);

	bool either = !random_below(3);
	const char *first = condition(sample, row, depth - 1);

	return text("(%s %s %s)", first, either ? "or" : "and",
		    condition(sample, either ? random_below(sample->rows) : row, depth - 1));
}

/* By a column that both have, if a few tries find one. */
static const char *link_between(const struct sample *a, const struct sample *b)
{
	const char *left, *right;
	int tries = 30;

	do {
		left = any_column(a);
		right = any_column(b);
	} while (strcmp(left, right) != 0 && tries--);
	return text("a.%s %s %s", left, PICK("=", "=", "=", "is"), disguised(text("b.%s", right)));
}

static const char *in_any_order(const char *rows)
{
	return text("select r from (%s) order by r", rows);
}

static const char *address_join(void)
{
	const char *address = disguised(PICK("b.start", "b.end", "b.start + 1", "b.end - 1"));

	return in_any_order(
		text("select a.snapshot || ',' || a.start || ',' || b.start as r "
		     "from (select * from @.mappings limit 9 offset %d) b join @.mappings a "
		     "on a.start %s %s and a.end %s %s and %s",
		     (int)random_below(120), PICK("<", "<="), address, PICK(">", ">="),
		     PICK(address, "b.start", "b.end", "b.start - 65536"),
		     PICK("1", "a.snapshot = b.snapshot", "a.path is b.path")));
}

/* Its one column is r, and @ stands for the database. */
static const char *any_query(void)
{
	bool joins = random_below(2);
	const struct sample *a = any_sample(joins ? MOST_PAIRS / 10 : MOST_PAIRS);
	const char *where = condition(a, random_below(a->rows), 2);
	const char *first = any_column(a), *second = any_column(a);
	const char *shown = text("quote(a.%s) || ',' || quote(a.%s)", first, second);

	if (joins) {
		const struct sample *b = any_sample(MOST_PAIRS / a->rows);
		const char *link = link_between(a, b);
		const char *kind = PICK("inner", "cross", "left", "right", "full");

		if (random_below(2))
			link = text("%s %s %s", link, PICK("and", "or"), link_between(a, b));
		/* SQLite 3.40 loses rows of a right join whose index covers part of a row value. */
		if (strstr(where, "\") in (select") && strchr("rf", *kind))
			where = "1";
		return in_any_order(text(
			"select %s || quote(b.%s) as r from @.%s b %s join @.%s a on %s where %s",
			shown, any_column(b), b->schema->name, kind, a->schema->name, link,
			random_below(2) ? where : "1"));
	}

	const char *from = text("from @.%s a where %s", a->schema->name, PICK(where, "1"));
	const char *order =
		text("a.%s%s, a.%s", first, PICK("", "", " desc", " nulls last"), second);

	switch (random_below(4)) {
	case 0:
		return text("select %s as r %s order by %s limit 40 offset %d", shown, from, order,
			    (int)random_below(20));
	case 1:
		return in_any_order(text("select %s || ',' || count(*) as r %s group by a.%s, a.%s",
					 shown, from, first, second));
	case 2:
		return text("select count(*) as r from (select distinct %s, %s %s)", first, second,
			    from);
	default:
		return in_any_order(
			text("select %s as r from @.%s a where %s", shown, a->schema->name, where));
	}
}

static void put_answer(FILE *script, const char *sql, const char *database)
{
	fputs("(select group_concat(r) from (", script);
	for (; *sql; sql++)
		*sql == '@' ? fputs(database, script) : fputc(*sql, script);
	fputs("))", script);
}

static void assert_nothing_differs(const char *script)
{
	assert_string_equal(output_of("panalyze " INPUTS
				      " --format json -f %s >said && tr -d '[]\\n' <said",
				      script),
			    "");
}

static void run_round(void)
{
	FILE *script = fopen("round.sql", "w");

	fputs("attach 'plain.db' as plain;\n", script);
	for (int i = 0; i < QUERIES_PER_ROUND; i++) {
		const char *sql = random_below(10) ? any_query() : address_join();

		fputs("select '", script);
		for (const char *next = sql; *next; next++)
			fprintf(script, *next == '\'' ? "'%c" : "%c", *next);
		fputs("' as differs where ", script);
		put_answer(script, sql, "main");
		fputs(" is not ", script);
		put_answer(script, sql, "plain");
		fputs(";\n", script);
	}
	fclose(script);
	assert_nothing_differs("round.sql");
}

static void try_every_column(void)
{
	FILE *script = fopen("columns.sql", "w");

	fputs("attach 'plain.db' as plain;\n", script);
	array_each(sample, &samples)
		for (const struct column *column = sample->schema->columns; column->name; column++)
			fprintf(script,
				"with wanted (it) as (select max(`%2$s`) from plain.%1$s) "
				"select '%1$s.%2$s' as differs where "
				"(select count(*) from main.%1$s where `%2$s` is (select it from "
				"wanted)) <> "
				"(select count(*) from plain.%1$s where `%2$s` is (select it from "
				"wanted));\n",
				sample->schema->name, column->name);
	fclose(script);
	assert_nothing_differs("columns.sql");
}

TEST(random_queries_answer_as_on_a_plain_copy)
{
	snapshot_of("omp_busy.gcc-O2 team 3");
	output_of("mv snap.core tasks.core && tar xf $SOURCE/tests/data/chapel/synthetic.tar.xz && "
		  "cp $SOURCE/tests/data/nvidia/synthetic-fault-G-r580.nvcudmp.xz gpu.xz");
	snapshot_of("deadlock");
	output_of("panalyze snap.core halo13 --db part.db --tables all");
	snapshot_of("waits");
	output_of("panalyze " INPUTS " --db plain.db --tables all");
	find_samples();
	try_every_column();
	for (long left = strtol(getenv("ROUNDS") ?: "1", NULL, 10); left > 0; left--)
		run_round();
}

TEST(text_equals_a_number_where_sqlite_says_so)
{
	snapshot_of("env -i A=0.333333333333333 $TARGETS/deadlock");
	assert_query("snap.core", "select count(*) from threads where thread = printf('%70s', 1)",
		     "1");
	assert_query("snap.core snap.core",
		     "select count(*) from (values (1), (1), (1)) cross join environment "
		     "where value = column1 / 3.0",
		     "6");
	assert_query("snap.core",
		     "select name from environment where name in (select 'a' collate nocase)", "A");
}
