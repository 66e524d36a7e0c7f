/* Large inputs are answered whole, and with work that grows no faster than they do. */
#include "tests/support/harness.h"

#include "analyze/session.h"

static int count_step(void *steps)
{
	++*(long *)steps;
	return 0;
}

/* In hundreds of SQLite's instructions, which no load on the machine changes. */
static long work_of(const char *input, const char *sql)
{
	struct options options = { 0 };
	struct session session = { &options };
	sqlite3 *database;
	long steps = 0;

	array_add(&options.inputs, input);
	assert_false(sqlite3_open(":memory:", &database));
	assert_null(session_register(&session, database, sql) ?: session_open(&session, sql));
	sqlite3_progress_handler(database, 100, count_step, &steps);
	assert_false(sqlite3_exec(database, sql, NULL, NULL, NULL));
	sqlite3_close(database);
	session_close(&session);
	array_free(&options.inputs);
	return steps;
}

/* Of 100 threads and of 1,000; leaves the larger in snap.core. */
static void assert_linear(const char *shape, const char *sql)
{
	snapshot_of(text("wide %s 100", shape));

	long few = work_of("snap.core", sql);

	snapshot_of(text("wide %s 1000", shape));
	assert_in_range(work_of("snap.core", sql), few, 15 * few);
}

TEST(long_chains_of_waits_are_followed_quickly)
{
	assert_linear("chain", "select * from findings");
	assert_query("snap.core", "select count(*) from findings", "0");
	assert_linear("cycle", "select * from findings");
	assert_query("snap.core", "select kind, thread, substr(message, 1, 12) from findings",
		     "deadlock,2,1000 threads");
}

TEST(joins_on_null_and_by_is_use_an_index)
{
	static const char join[] =
		"select * from waits a cross join waits b on b.owner_pid = a.owner_pid";

	assert_linear("pairs", "select * from waits a cross join waits b on b.owner is a.thread");
	assert_query("snap.core", "select count(*) from findings where kind = 'deadlock'", "500");
	output_of("panalyze snap.core --db saved.db --tables waits");
	assert_in_range(work_of("saved.db", join), 1, 1000);
}

TEST(an_address_finds_its_mapping_without_a_scan)
{
	static const char join[] = "select count(*) from threads join mappings using (snapshot) "
				   "where sp >= start and sp < end";

	assert_linear("threads", join);
	assert_query("snap.core", join, "1002");
}

TEST(stragglers_in_many_snapshots_are_found_quickly)
{
	snapshot_of("omp_hang.gcc-O2 straggler");
	output_of("mkdir few many && for i in $(seq 200); do ln snap.core many/$i; done && ln "
		  "many/*0 few");

	long few = work_of("few", "select * from findings");

	assert_in_range(work_of("many", "select * from findings"), few, 12 * few);
}

TEST(a_very_deep_stack_is_whole)
{
	snapshot_of("wide mutual 100000");
	assert_query(
		"snap.core",
		"select sum(function = 'even'), sum(function = 'odd'), count(broken) from frames",
		"50000,50000,0");
}
