/* panalyze as a command: SQL, output, and how little work a query does. */
#include "tests/support/harness.h"

#include "analyze/table.h"
#include "lib/snapshot/core_read.h"

#define MIXED                                                                                      \
	"\"select 1 as n, NULL as u, 'a,\\\"b' as t, '' as e, 0.5 as r, x'00ff' as b, exec_mask "  \
	"as m from threads limit 1\""

TEST(the_three_formats_agree)
{
	snapshot_of("deadlock");
	assert_string_equal(output_of("panalyze snap.core " MIXED),
			    "n     u  t     e    r  b       m\n"
			    "-  ----  ----  -  ---  ----  ---\n"
			    "1  NULL  a,\"b     0.5  00ff  0x1");
	assert_string_equal(output_of("panalyze snap.core --format CSV " MIXED),
			    "n,u,t,e,r,b,m\n1,,\"a,\"\"b\",\"\",0.5,00ff,0x1");
	assert_string_equal(output_of("panalyze snap.core --format json " MIXED),
			    "[\n{\"n\":1,\"u\":null,\"t\":\"a,\\\"b\",\"e\":\"\",\"r\":0.5,\"b\":"
			    "\"00ff\",\"m\":\"0x1\"}\n]");
	assert_string_equal(output_of("panalyze snap.core --format json 'select 1 where 0'"), "[]");
	assert_string_equal(output_of("panalyze snap.core --format json 'select 1 as a, 2 as a; "
				      "select 3 as b' | tr -d '\\n'"),
			    "[{\"a\":1,\"a:1\":2},{\"b\":3}]");
	assert_query(
		"snap.core",
		"select typeof(value), value like '0x%' from variables where name = 'from' limit 1",
		"integer,0");
	assert_contains(query("snap.core",
			      "select value from variables where name = 'from' order by 1 limit 1"),
			"0x");
}

TEST(text_from_the_target_stays_text)
{
	snapshot_of("env -i \"$(printf "
		    "'A==cmd()\\033[2J\\377\\302\\233\\342\\200\\256\\r\\303\\251')\" "
		    "$TARGETS/deadlock");
	assert_contains(output_of("panalyze snap.core 'select value from environment'"),
			"\n=cmd()\\x1b[2J\\xff\\xc2\\x9b\\xe2\\x80\\xae\\x0d\xc3\xa9");
	assert_query("snap.core", "select value from environment",
		     "'=cmd()\\x1b[2J\\xff\\xc2\\x9b\\xe2\\x80\\xae\\x0d\xc3\xa9");
	assert_contains(
		output_of("panalyze snap.core --format json 'select value from environment'"),
		"\"=cmd()\\u001b[2J\\\\xff\\u009b\\u202e\\u000d\xc3\xa9\"");
	assert_contains(run("panalyze \"$(printf 'no\\033file')\"").err, "no\\x1bfile");
}

TEST(sql_files_work_however_they_were_saved)
{
	static const char *const savings[] = {
		"-- count\\nselect count(*) as n\\nfrom threads;\\n",
		"\\357\\273\\277-- count\\r\\n\\r\\nSELECT COUNT(*) AS n\\r\\nFROM THREADS\\r\\n",
		"-- count\\rselect count(*) as n\\rfrom threads;;\\r",
	};

	snapshot_of("deadlock");
	for (size_t i = 0; i < COUNT_OF(savings); i++)
		assert_string_equal(
			output_of(
				"printf -- '%s' | tee q.sql | panalyze snap.core --format csv -f -",
				savings[i]),
			"n\n4");
	assert_string_equal(output_of("panalyze snap.core --format csv -f q.sql"), "n\n4");
	assert_fails(run("iconv -t utf-16 q.sql >wide.sql; panalyze snap.core -f wide.sql"), 1,
		     "save it as UTF-8");
	assert_fails(run("panalyze snap.core -i <wide.sql"), 1, "save it as UTF-8");
	assert_string_equal(output_of("panalyze snap.core --format csv -i <q.sql"), "n\n4");
	assert_string_equal(output_of("printf \"select hex('a\\r\\nb') as n;\\r\\n\" >q.sql; for "
				      "way in -i '-f -'; "
				      "do panalyze snap.core --format csv $way <q.sql; done"),
			    "n\n610A62\nn\n610A62");
	assert_fails(run("panalyze snap.core -f absent.sql"), 1, "absent.sql: No such file");
}

TEST(the_last_argument_is_sql_only_if_it_is_no_file)
{
	snapshot_of("deadlock");
	output_of("cp snap.core 'my snap'");
	assert_contains(output_of("panalyze snap.core 'my snap' --format csv"), "\n2,");
	assert_string_equal(output_of("panalyze snap.core --format csv --sql 'values(7)'"),
			    "column1\n7");
}

TEST(parameters_are_typed_and_checked)
{
	snapshot_of("deadlock");
	assert_query("snap.core --param a=0x10 --param b=1.5 --param \"c=x'; drop\" --param d=1e5",
		     "select :a + 1, typeof(:b), $c, typeof(@d)", "17,real,\"x'; drop\",text");
	assert_fails(run("panalyze snap.core 'select :a'"), 1, "needs --param a=VALUE");
	assert_fails(run("panalyze snap.core -q backtrace --param tread=1"), 1,
		     "no use for --param tread");
	assert_string_equal(output_of("panalyze snap.core --format csv -q backtrace --param "
				      "thread=2 | cut -d, -f1 | uniq"),
			    "thread\n2");
}

TEST(mistakes_and_failures_have_status_1)
{
	struct target target = start("deadlock");

	capture(&target, "");
	assert_fails(run("panalyze snap.core 'select * from thread'"), 1, "no such table: thread");
	assert_fails(run("panalyze snap.core 'delete from threads'"), 1, "may not be modified");
	assert_fails(run("panalyze snap.core 'select * from frames' >/dev/full"), 1,
		     "cannot write the results");
	/* A typo does not stop the process. */
	assert_fails(run("KILL_AT=1 " INTERFERE "panalyze -p %d 'selct 1'", target.pid), 1,
		     "syntax error");
	finish(&target);
}

TEST(every_named_query_and_column_answers)
{
	snapshot_of("deadlock");
	assert_string_equal(output_of("for q in $SOURCE/queries/*.sql; do panalyze snap.core -q "
				      "$(basename $q .sql) | wc -l | grep -x 0; done; echo"),
			    "");
	assert_contains(output_of("panalyze snap.core -q threads --format csv"),
			",teller,sleeping,futex,transfer,");
	assert_contains(output_of("panalyze snap.core -q locals --format csv"),
			",transfer,amount,50");
	assert_contains(output_of("panalyze snap.core"), "transfer at ");
	output_of("for t in $(panalyze --schema | sed -n 's/^## //p'); do panalyze snap.core "
		  "--format json \"select * from $t\" | "
		  "python3 -m json.tool >/dev/null || exit 1; done");
}

TEST(the_manual_lists_the_real_tables)
{
	assert_string_equal(output_of("panalyze --schema | diff - $SOURCE/docs/tables.md; echo"),
			    "");
}

TEST(constraints_give_the_same_rows_as_a_scan)
{
	static const char *const joins[] = {
		"frames a join frames b on b.function = a.function",
		"frames a join mappings b on b.path = a.module",
		"threads a join frames b on b.thread = cast(a.thread as text)",
		"threads a join frames b on b.depth = (a.thread * 1.0) and b.snapshot = 2",
		"frames a left join variables b on b.thread = a.thread and b.depth = a.depth",
		"variables a join variables b on b.value = a.value",
		"frames a join symbols b on b.name = upper(a.function) collate nocase",
	};

	snapshot_of("deadlock");
	for (size_t i = 0; i < COUNT_OF(joins); i++) {

		const char *join = joins[i];
		/* SQLite answers from plain copies of the same tables by itself. */
		const char *copies = "create temp table frames as select * from main.frames; "
				     "create temp table mappings as select * from main.mappings;"
				     "create temp table threads as select * from main.threads; "
				     "create temp table variables as select * from main.variables;"
				     "create temp table symbols as select * from main.symbols;";
		const char *count =
			query("snap.core snap.core", text("select count(*) from %s", join));

		assert_string_not_equal(count, "0");
		assert_query("snap.core snap.core",
			     text("%s select count(*) from %s", copies, join), count);
	}
}

static size_t threads_unwound_by(const char *sql)
{
	static ARRAY(struct world *) kept; /* as in panalyze, a world is never freed */
	struct world *world = *array_add(&kept, NEW(struct world));
	struct snapshot *snapshot = NULL;
	sqlite3 *database;
	size_t unwound = 0;

	assert_null(core_read("snap.core", &snapshot));
	world_add(world, snapshot);
	assert_false(sqlite3_open(":memory:", &database) || tables_register(database, world) ||
		     sqlite3_exec(database, sql, NULL, NULL, NULL));
	sqlite3_close(database);
	array_each(actor, &world->actors)
		unwound += actor->traced;
	return unwound;
}

TEST(a_query_unwinds_only_the_threads_that_it_needs)
{
	snapshot_of("workload 1 50 3 quiet");
	assert_int_equal(threads_unwound_by("select * from lanes, threads, registers limit 5000"),
			 0);
	assert_int_equal(threads_unwound_by("select * from frames where thread = 7"), 1);
	assert_int_equal(threads_unwound_by("select * from variables where thread in (7, 9)"), 2);
	assert_int_equal(threads_unwound_by("select * from frames limit 3"), 1);
	assert_int_equal(threads_unwound_by("select * from frames join threads using (thread) "
					    "where tid = (select pid from snapshots)"),
			 1);
	assert_int_equal(threads_unwound_by("select * from frames join variables using (thread, "
					    "lane, depth) where thread = 7 and name = 'level'"),
			 1);
	assert_int_equal(threads_unwound_by("select * from stacks"), 51);
}
