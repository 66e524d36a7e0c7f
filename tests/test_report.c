/* panalyze --html. The last test opens, in Chromium, the pages that the others have written. */
#include "tests/support/e_server.h"
#include "tests/support/mpi.h"

#include <unistd.h>

#define GPU_FAULT "$SOURCE/tests/data/nvidia/synthetic-fault-G-r580.nvcudmp.xz"
#define MOST_BYTES 5000000
/* With an escape, a direction override and invalid UTF-8. */
#define MARKUP                                                                                     \
	"'</script><img src=x onerror=a()>''' || char(34, 38, 27, 0x202e) || cast(x'ff' as text)"
#define ALL_CHECKS "checks styled fits folds inert offline apart\n"

/* A test's files go when it ends, so these keep its page. */
static struct {
	const char *name, *sections, *html;
} pages[] = {
	{ "deadlock", "findings calls waits openmp captured" },
	{ "reduced", "findings calls captured" },
	{ "gpu", "findings calls lanes captured" },
	{ "chapel", "findings chapel" },
	{ "chip", "findings calls mesh captured" },
	{ "markup", "findings calls waits lanes openmp chapel captured problems" },
	{ "real", "findings calls captured" },
	{ "huge", "findings calls waits openmp captured" },
};

static const char *markup_of(const char *name)
{
	return output_of("cat %s.html", name);
}

/* Its text, with single spaces. */
static const char *words_of(const char *name)
{
	return output_of("sed '/<style/,/<.style>/d; s/<[^>]*>/ /g' %s.html | tr -s ' \\n' ' '",
			 name);
}

static const char *report(const char *name, const char *arguments)
{
	assert_string_equal(output_of("panalyze %s --html %s.html", arguments, name), "");
	assert_in_range(number_from("wc -c <%s.html", name), 1, MOST_BYTES);
	for (size_t i = 0; i < COUNT_OF(pages); i++)
		if (!strcmp(pages[i].name, name))
			pages[i].html = markup_of(name);
	return words_of(name);
}

static long count_in(const char *name, const char *pattern)
{
	return number_from("grep -o '%s' %s.html | wc -l", pattern, name);
}

static void edit(const char *database, const char *sql)
{
	need_program("sqlite3");
	output_of("sqlite3 %s \"%s\"", database, sql);
}

static void capture_deadlock(void)
{

	snapshot_of("env -i SECRET=hunter2 $TARGETS/omp_deadlock.gcc-O2 --password=swordfish");
	output_of("mv snap.core deadlock.core");
}

static void unpack_chapel(void)
{
	output_of("mkdir chapel && tar -C chapel -xf $SOURCE/tests/data/chapel/synthetic.tar.xz");
}

static void write_file(const char *path, const char *contents)
{
	FILE *file = fopen(path, "we");

	assert_non_null(file);
	fputs(contents, file);
	fclose(file);
}

TEST(a_deadlock_is_in_the_findings_both_trees_and_the_graph)
{
	capture_deadlock();

	const char *words = report("deadlock", "deadlock.core");

	assert_contains(words, "Findings deadlock 2 threads wait for each other:");
	assert_contains(words, " deadlock 2 threads transfer omp_deadlock.c:21 ");
	assert_contains(words, " deadlock waiting for lock checking transfer omp_deadlock.c:21 ");
	assert_contains(words, " deadlock waiting for lock savings transfer omp_deadlock.c:21 ");
	assert_contains(
		words,
		text("2 threads: %s at a barrier: end of region",
		     output_of("panalyze deadlock.core --format csv \"select ranges(thread) "
			       "from waits where kind = 'barrier'\" | tail -1 | tr -d '\"'")));
	assert_int_equal(count_in("deadlock", "arrow alarm inferred"), 2);
	assert_contains(words, "parallel region main omp_deadlock.c:");
	assert_contains(words, " running deadlock threads ");
	assert_lacks(words, "Left out:");
	assert_lacks(words, "Incomplete:");
}

TEST(source_values_and_environment_come_only_on_request)
{
	static const char *const secrets[][2] = { { "source", "omp_set_lock(&#38;to-&#62;lock)" },
						  { "values", "amount" },
						  { "environment", "hunter2" },
						  { "environment", "swordfish" } };

	capture_deadlock();
	report("plain", "deadlock.core");
	for (size_t i = 0; i < COUNT_OF(secrets); i++) {
		report("more", text("deadlock.core --html-with %s", secrets[i][0]));
		assert_lacks(markup_of("plain"), secrets[i][1]);
		assert_contains(markup_of("more"), secrets[i][1]);
		assert_true(i > 1 || !strstr(markup_of("more"), "hunter2"));
	}
	run("pcap -o overflow.core -- env -i OMP_STACKSIZE=321k $TARGETS/omp_hang.gcc-O0 overflow");
	assert_contains(report("overflow", "overflow.core"), "OMP_STACKSIZE is too small.");
	assert_lacks(markup_of("overflow"), "321k");

	assert_contains(report("more", "overflow.core --html-with Environment"),
			"OMP_STACKSIZE=321k is too small.");
}

TEST(a_live_process_gives_every_part)
{
	struct target target = start("omp_deadlock.gcc-O2");
	const char *words = report("live", text("--pid %d --html-with values", target.pid));

	discard(&target);
	assert_contains(words, "2 threads wait for each other:");
	assert_contains(words, "parallel region main");
	assert_contains(words, "transfer amount int 12");
}

TEST(the_odd_rank_stands_out_even_in_a_reduced_database)
{
	struct target job = start("%s -n 4 ranks.mpich straggler 2", mpi_libraries[1].launcher);

	eventually("panalyze --job %d --html job.html --db job.db --tables ranks,stacks && "
		   "grep -q 'the other 3 wait in MPI_Allreduce' job.html",
		   job.pid);
	end_mpi_job(&job);
	assert_contains(words_of("job"), " rare straggler rank 2 1 thread ");

	const char *words = report("reduced", "job.db");

	assert_contains(words, "Incomplete: job.db was saved without ");
	assert_contains(words, "the other 3 wait in MPI_Allreduce");
	assert_contains(words, " 3 0-1,3 mpi MPI_Allreduce reduce ");
	assert_contains(words, " rare rank 2 1 thread ");
	assert_contains(words, " ranks 0-1,3 3 threads MPI_Allreduce ");
}

TEST(the_map_accounts_for_every_lane)
{
	const char *words = report("gpu", GPU_FAULT);

	assert_contains(words, "1 leaf diverge.cu:13 Warp Illegal Address 15 15 2 diverge "
			       "diverge.cu:31 135 90 3 scale diverge.cu:8 120 30 ");
	assert_contains(words, "1 thread !1 2 !1 2 !1 2 !1 2 2 !1 ");
	assert_contains(words, "leaf diverge.cu:13 rare gpu-fault 1 thread 15 lanes");
	/* Each row's threads times its filled cells. */
	assert_int_equal(
		number_from(
			"sed -n 's/^<tr><td class=number>\\([0-9]* \\)thread/\\1/p' gpu.html | "
			"awk '{ sum += $1 * gsub(/ (on|faulted)\"/, \"\") } END { print sum }'"),
		135);
}

TEST(the_matrix_has_the_named_querys_numbers)
{
	unpack_chapel();
	assert_contains(report("chapel", "chapel/halo14"), "Chapel run 4 locales");
	assert_string_equal(
		output_of("grep -o '[0-9] to [0-9]: [^\"]*' chapel.html | "
			  "sed 's/ to /,/; s/:.* in /,/; s/ transfers*//'"),
		output_of(
			"panalyze chapel/halo14 -q chapel-matrix --format csv | cut -d, -f1,2,6 | "
			"tail -n +2"));
	assert_contains(markup_of("chapel"), ": ≥ ");
}

TEST(the_mesh_has_each_core)
{
	struct target server = start_server("--multiprocess");
	const char *words = report("chip", text("--epiphany 127.0.0.1:%ld --device-exe " CHIP_DATA
						"program/primes-O0.elf --device-exe " CHIP_DATA
						"program/primes-O2.elf",
						server_port(&server)));

	finish(&server);
	assert_contains(words, "fault 0,2 · thread 3 checkpoint:46 unaligned access");
	assert_contains(words, "halted 3,0 · thread 13 _start");
	assert_int_equal(count_in("chip", "class=\"is-"), 16);
}

/* Gives every name in the database that text. */
static void rename_all(const char *database, const char *name)
{
	write_file(
		"rename.sql",
		"select printf('update %s set %s = (select * from hostile) where %s is not null;', "
		"t.name, c.name, c.name) from sqlite_schema t, pragma_table_info(t.name) c "
		"where c.name in ('function', 'file', 'module', 'object', 'owner_name', 'name', "
		"'tag', "
		"'message', 'advice', 'host', 'path', 'executable', 'command', 'value', 'type', "
		"'device_name', 'fault', 'note');");
	edit(database, text("create table hostile as select %s as text", name));
	output_of("sqlite3 %s <rename.sql >updates.sql && sqlite3 %s <updates.sql", database,
		  database);
}

TEST(names_full_of_markup_stay_text)
{
	capture_deadlock();
	unpack_chapel();
	output_of("panalyze deadlock.core " GPU_FAULT " chapel/halo14cut --db all.db "
		  "--tables default,variables");
	rename_all("all.db", MARKUP);
	edit("all.db", "update threads set thread_name = '<img>' || thread");
	report("markup", "all.db --html-with values,environment");
	assert_lacks(markup_of("markup"), "<img");
	assert_contains(markup_of("markup"), "<i>&#60;img&#62;");
	assert_contains(markup_of("markup"), "\\x1b\\xe2\\x80\\xae\\xff");
	output_of("iconv -f utf-8 -t utf-8 markup.html | grep -Pc '[\\x00-\\x08\\x0b-\\x1f]' | "
		  "grep -x 0");
}

TEST(a_real_programs_names_and_source_stay_text)
{
	write_file("<img>.c",
		   "void crash(int *place) __asm__(\"\\\"<img src=f>\\\"\");\n"
		   "void crash(int *place) { *place = 1; } /* </pre><img src=s> \x1b \xff */\n"
		   "int main(void) { crash(0); }\n");
	run("clang -g '<img>.c' -o '<img>' && pcap -o crash.core -- './<img>'");
	assert_contains(report("real", "crash.core --html-with source,values"),
			"/* &#60;/pre&#62;&#60;img src=s&#62; \\x1b \\xff */");
	assert_contains(words_of("real"), " &#60;img&#62;.c:2 ");
	assert_lacks(markup_of("real"), "<img");
}

static void add_rows(int count, const char *into, const char *values)
{
	edit("huge.db",
	     text("with recursive n(i) as (select 1 union all select i + 1 from n where i < %d) "
		  "insert into %s select %s from n",
		  count, into, values));
}

TEST(huge_inputs_give_a_small_page_that_says_what_it_lacks)
{
	capture_deadlock();
	output_of("panalyze deadlock.core --db huge.db");
	/* 10,000 stacks, and one that is 100,000 frames deep. */
	add_rows(120000, "call_tree (node, parent, function, threads, lanes)",
		 "1000 + i, iif(i % 2 and i <= 20001, null, 999 + i), 'f' || i, 1, 1");
	add_rows(10001, "stacks (stack, node, threads, lanes)",
		 "100 + i, iif(i > 10000, 121000, 1000 + 2 * i), 1, 1");
	/* 1,000 threads in one cycle. */
	edit("huge.db", "update about set threads = 3000");
	add_rows(1000, "threads (snapshot, thread)", "1, 100 + i");
	add_rows(1000, "waits (snapshot, thread, kind, object, owner, timed)",
		 "1, 100 + i, 'mutex', 'm' || i, 101 + i % 1000, 0");
	/* And 99 that wait alike. */
	add_rows(99, "waits (snapshot, thread, kind, object, owner, timed)",
		 "1, 2000 + 2 * i, 'mutex', 'popular', 1, 0");
	add_rows(5000, "tasks (snapshot, task, runtime, kind, state, parent, line)",
		 "1, 100 + i, 'openmp', 'explicit', 'queued', nullif(100 + i / 2, 100), i");

	const char *words = report("huge", "huge.db");

	assert_contains(words, " f20001 1 thread f20002 ");
	assert_contains(words, " f120000 ");
	assert_contains(words, "Left out: 99,879 frames. See -q tree");
	assert_contains(words, "Left out: 9,963 threads or lanes.");
	assert_contains(words, " deadlock 2 threads transfer omp_deadlock.c:21 ");
	assert_contains(words, "1000 threads wait for each other");
	assert_contains(words, " 99 threads: 2002,2004,2006,2008,2010,2012,2014,… ");
	assert_contains(words, "Left out: 976 waiting threads.");
	assert_contains(words, " tasks and regions. See -q task-tree");

	/* A bushy tree, and the longest names that there can be. */
	edit("huge.db",
	     "delete from call_tree where node > 21000; delete from stacks where node > 21000;"
	     "update call_tree set parent = 1000 + (node - 1000) / 2, line = node, file = '' "
	     "where node > 1001");
	rename_all("huge.db", "printf('%.400c', '<')");
	assert_contains(report("wide", "huge.db --html-with environment"), "&#60;…");
	assert_contains(words_of("wide"), " deadlock 2 threads ");
}

TEST(recursion_and_alike_tasks_share_a_line)
{
	snapshot_of("workload 1 2 5000 quiet");
	assert_contains(report("recursion", "snap.core"), " 5,000 times ");
	snapshot_of("omp_busy.gcc-O2 chain 10000");
	assert_contains(report("tasks", "snap.core"), " 9,999 × task ");
}

TEST(a_full_h100_is_a_few_rows)
{
	const char *dump = "$SHARED/nvidia/synthetic-full-h100-G-r580.nvcudmp.xz";

	skip_unless(!run("test -f %s", dump).status, "the shared NVIDIA dumps are absent");
	assert_contains(report("h100", dump), "8,448 threads 270,336 GPU lanes");
	assert_lacks(words_of("h100"), "Left out:");
}

TEST(it_combines_with_other_output_and_replaces_nothing_of_value)
{
	capture_deadlock();
	assert_string_equal(
		output_of("panalyze deadlock.core --html a.html --dot a.dot --db a.db --format "
			  "csv 'select count(*) as n from findings' && test -s a.dot"),
		"n\n1");
	output_of("panalyze deadlock.core --html - | cmp - a.html");
	output_of("panalyze a.db --html - | cmp - a.html");
	assert_fails(run("panalyze a.db --html deadlock.core"), 2, "will not replace");
	assert_fails(run("panalyze deadlock.core --html a.db"), 2, "will not replace");
	unpack_chapel();
	assert_fails(run("panalyze --html chapel/halo14/*"), 2, "will not replace");
	assert_fails(run("panalyze a.db --html b --db b"), 2, "a file of its own");
	assert_fails(run("panalyze a.db --html - --dot -"), 2, "a file of its own");
	assert_fails(run("panalyze a.db --html - -q waits"), 2, "no room for a query");
	assert_fails(run("panalyze a.db --html-with source"), 2, "is for --html");
	assert_fails(run("panalyze a.db --html b --html-with all"), 2, "not 'all'");
	assert_fails(run("panalyze a.db --html /dev/full"), 1, "No space left on device");
	assert_fails(run("ulimit -f 1; trap '' XFSZ; panalyze a.db --html a.html"), 1,
		     "cannot write a.html");
	output_of("panalyze a.db --html - | cmp - a.html");
	assert_fails(run("panalyze a.db --html no/such.html"), 1, "No such file");
	assert_fails(run("panalyze a.db absent.core --html b.html"), 1, "absent.core");
	assert_contains(words_of("b"), "Incomplete: 1 of the inputs could not be read");
}

TEST(chromium_shows_each_page_and_runs_nothing)
{
	const char *names = "";

	need_program("chromium");
	for (size_t i = 0; i < COUNT_OF(pages); i++) {
		if (!pages[i].html)
			continue;
		write_file(text("%s.html", pages[i].name), pages[i].html);
		names = text("%s%s%s.html", names, *names ? "," : "", pages[i].name);
	}
	skip_unless(*names, "the pages of the other tests");

	const char *facts = output_of(
		"cp $SOURCE/tests/support/inspect_reports.html . && HOME=$PWD chromium --headless "
		"--disable-gpu --disable-quic --no-first-run --disable-background-networking "
		"--disable-component-update --disable-sync --allow-file-access-from-files %s "
		"--user-data-dir=profile --dump-dom \"file://$PWD/inspect_reports.html?%s\" | sed "
		"'/<.pre>/q'",
		geteuid() ? "" : "--no-sandbox", names);

	for (size_t i = 0; i < COUNT_OF(pages); i++) {
		const char *page = text("%s.html", pages[i].name);

		if (pages[i].html)
			assert_contains(facts, text("%s: sections %s\n%s: " ALL_CHECKS, page,
						    pages[i].sections, page));
	}
	if (!strstr(names, "markup"))
		return;
	assert_contains(facts,
			"markup in calls captured chapel findings lanes openmp problems waits\n");
	assert_contains(facts,
			"markup.html: titles %3C/script%3E%3Cimg%20src=x%20onerror=a()%3E'%22&amp;"
			"%5Cx1b%5Cxe2%5Cx80%5Cxae%5Cxff\n");
}
