/* Saved databases: plain SQLite files that are inputs too. */
#include "tests/support/harness.h"

#define GPU "$SOURCE/tests/data/nvidia/synthetic-fault-G-r580.nvcudmp.xz"
#define STACKS "select threads, lanes, ranks, text from stacks order by text"

static void take(const char *file, const char *command)
{
	struct target target = start("env %s", command);

	capture(&target, text("--stacks-only -o %s", file));
	discard(&target);
}

static void take_ranks(int count)
{
	for (int rank = 0; rank < count; rank++)
		take(text("%d.core", rank), text("PMI_RANK=%d PMI_SIZE=%d deadlock", rank, count));
}

static void assert_every_table(const char *inputs, const char *expected)
{
	/* A number prints as an address once some pointer has had it. */
	output_of("echo 'select count(value) from variables;' >all.sql");
	output_of("sqlite3 whole.db \"select 'select * from ' || name || ';' from sqlite_schema "
		  "where name not in ('about', 'pointers')\" >>all.sql; "
		  "test -f rows || panalyze %s --format csv -f all.sql >rows; panalyze %s --format "
		  "csv -f all.sql | diff rows -",
		  expected, inputs);
}

TEST(databases_give_the_rows_and_ids_of_their_inputs)
{
	take("a.core", "PMI_RANK=0 deadlock");
	take("b.core", "PMI_RANK=1 omp_truth.gcc-O2 tasks");
	take("c.core", "omp_hang.clang-O2 locks");
	output_of("tar xf $SOURCE/tests/data/chapel/synthetic.tar.xz; cp " GPU " d.xz; "
		  "tables=$(panalyze --schema | sed -n 's/^## //p' | grep -vx 'globals\\|symbols' "
		  "| paste -sd,); "
		  "panalyze a.core b.core d.xz c.core halo14 --db whole.db --tables $tables && "
		  "panalyze a.core --db a.db --tables $tables && panalyze b.core d.xz --db b.db "
		  "--tables $tables && "
		  "panalyze c.core halo14 --db c.db --tables $tables && panalyze b.db c.db --db "
		  "bc.db --tables $tables");
	assert_query("whole.db",
		     "select min(n) > 0 from (select count(*) as n from task_dependencies union "
		     "select count(*) from faults union select count(*) from transfers union "
		     "select count(owner) from waits)",
		     "1");

	const char *expected = "a.core b.core d.xz c.core halo14";

	assert_every_table("whole.db", expected);
	assert_every_table("a.db b.db c.db", expected);
	assert_every_table("a.core bc.db", expected);
	/* A database holds no source. */
	assert_string_equal(output_of("panalyze a.db bc.db"),
			    output_of("panalyze %s | sed '/^source_lines$/,/^$/d'", expected));

	const char *joined = "select count(*), sum(thread * depth) from threads join lanes using "
			     "(thread) join frames using (thread, lane) join stack_members using "
			     "(thread, lane) where thread between 3 and 20";

	assert_query("a.core b.db c.db", joined, output_of("sqlite3 -csv whole.db '%s'", joined));
	assert_query("a.db b.db c.db", "select count(*) from frames where thread = 9 and lane = 0",
		     output_of("sqlite3 whole.db 'select count(*) from frames where thread = 9 and "
			       "lane = 0'"));
	assert_fails(run("panalyze a.db \"select eval('1', 1)\""), 1, "holds no memory");
	assert_fails(run("panalyze a.core b.db \"select eval('1')\""), 1, "give a thread");

	/* Joining nodes may count a warp twice, so its threads become unknown. */
	assert_query("b.db --detail function", "select max(threads), sum(lanes) from stacks",
		     text(",%s", query("b.db", "select count(*) from lanes")));
}

TEST(by_default_only_the_huge_tables_are_left_out)
{
	struct target target = start("deadlock");

	output_of("umask 0; panalyze --pid %d --db 'live %%h.db' && mv \"live $(hostname).db\" "
		  "live.db",
		  target.pid);
	discard(&target);
	assert_string_equal(output_of("stat -c %%a live.db; ls -A"), "600\nlive.db");
	assert_string_equal(output_of("sqlite3 live.db 'select kind from findings'"), "deadlock");
	assert_string_equal(output_of("sqlite3 live.db .tables | xargs -n 1 >saved; panalyze "
				      "--schema | sed -n 's/^## //p' | grep -vxFf saved | xargs"),
			    "registers variables symbols events");
	assert_contains(run("panalyze live.db 'select * from variables'").err,
			"saved without variables");
	assert_fails(run("panalyze live.db --db more.db --tables variables"), 1,
		     "saved without variables");
	assert_int_not_equal(run("ls .pcap* more.db").status, 0);
}

TEST(reduced_results_merge_in_a_tree_and_count_once)
{
	take_ranks(4);
	output_of("mkdir nodes; for i in 0 1 2 3; do panalyze $i.core --db nodes/$i.db --tables "
		  "Ranks,stacks; done; "
		  "panalyze nodes/0.db nodes/2.db --db even.db && panalyze nodes/[13].db --db "
		  "odd.db && panalyze even.db odd.db --db all.db");

	const char *expected = query("[0-3].core", STACKS);

	assert_contains(expected, "4,4,0-3,");
	assert_query("all.db", STACKS, expected);
	assert_query("nodes", STACKS, expected);
	assert_query("nodes all.db", STACKS, expected);
	assert_query(".", STACKS, expected);
	assert_query("all.db --detail function", STACKS,
		     query("[0-3].core --detail function", STACKS));
	assert_string_equal(output_of("sqlite3 all.db .tables | xargs -n 1 | sort | xargs"),
			    "about call_tree problems ranks snapshots stacks");
	assert_fails(run("panalyze all.db 0.core"), 1, "count twice");
	assert_fails(run("panalyze all.db --detail address"), 1, "saved with --detail line");
	assert_fails(run("panalyze all.db --unfold"), 1, "saved without --unfold");

	/* The file that is written may be an input. */
	output_of("panalyze even.db odd.db --db even.db");
	assert_query("even.db", STACKS, expected);
	output_of("sqlite3 even.db 'delete from ranks where rank = 2; alter table ranks drop "
		  "column line'");
	assert_query("even.db", "select ranges(rank), count(line) from ranks", "\"0-1,3\",0");
}

TEST(wrong_files_are_refused_by_name)
{
	take_ranks(1);
	output_of("panalyze 0.core --db good.db --tables threads,stacks; sqlite3 other.db 'create "
		  "table t (x)'");
	assert_fails(run("panalyze good.db --db 0.core"), 2, "will not replace 0.core");
	assert_fails(run("panalyze good.db --db other.db"), 2, "will not replace");
	assert_fails(run("panalyze good.db --db x.db --tables stack"), 2, "no table 'stack'");
	assert_fails(run("panalyze good.db --db nowhere/x.db"), 1, "nowhere");
	assert_fails(run("ulimit -f 8; panalyze 0.core --db x.db"), 1, "cannot write x.db");
	assert_int_not_equal(run("ls .pcap* || ls x.db").status, 0);
	assert_fails(run("panalyze other.db"), 1, "not one that panalyze --db wrote");

	static const struct {
		const char *change, *message;
	} cases[] = {
		{ "pragma user_version = 2", "format version 2" },
		{ "pragma journal_mode = wal", "WAL mode" },
		{ "update about set threads = -1", "claims over" },
		{ "drop table about; create view about as with recursive r as (select 1 union all "
		  "select 1 from r) select max(1), 1, 1, 1, 1, 1, 1 from r",
		  "damaged" },
		{ "alter table threads add slow as (length(hex(zeroblob(400000000))))",
		  "computed column" },
		{ "alter table about add slow as (1)", "computed column" },
		{ "alter table threads add RowId", "named rowid" },
		{ "update threads set thread = 99", "an id names nothing" },
		{ "update call_tree set parent = node", "lacks a node" },
		{ "update stacks set ranks = 1.5 || 2", "malformed" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_fails(run("cp good.db bad.db; sqlite3 bad.db '%s'; panalyze bad.db 'select "
				 "thread, ranks from threads, stacks'",
				 cases[i].change),
			     1, cases[i].message);
	output_of("mkdir folder; cp good.db other.db folder; head -c 6000 good.db >folder/cut.db");
	assert_contains(query("folder", "select message from problems"),
			"cut.db: the database is cut");

	long size = number_from("stat -c %%s good.db");

	for (int round = 0; round < 40; round++) {
		output_of("cp good.db bad.db");
		for (int i = 0; i < 20; i++) /* pages are filled from both ends */
			overwrite_byte("bad.db",
				       ((long)random_below((uint64_t)size / 4096) * 4096 + size -
					600 + (long)random_below(630)) %
					       size,
				       (int)random_below(256));
		assert_in_range(run("panalyze bad.db 'select * from stacks, threads; select * from "
				    "call_tree'")
					.status,
				0, 1);
	}
}
