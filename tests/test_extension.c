/* The SQLite extension, in Debian's sqlite3 and Python and in a program with SQLite linked in. */
#include "tests/support/harness.h"

#include <unistd.h>

#define GPU "$SOURCE/tests/data/nvidia/synthetic-fault-G-r580.nvcudmp.xz"
#define PYTHON "/usr/bin/python3"

#ifdef __SANITIZE_ADDRESS__
#define SANITIZED true
/* GCC 12's leak check guesses where a loaded library's thread-locals end, and can crash on that. */
#define HOSTED                                                                                     \
	"ASAN_OPTIONS=$ASAN_OPTIONS:intercept_tls_get_addr=0 LD_LIBRARY_PATH=$PROGRAMS "           \
	"LD_PRELOAD=$(cc -print-file-name=libasan.so) "
#else
#define SANITIZED false
#define HOSTED "LD_LIBRARY_PATH=$PROGRAMS "
#endif
/* Python and the shell, after an error, leave memory of their own behind. */
#define LEAKY HOSTED "LSAN_OPTIONS=detect_leaks=0 "

static void take(const char *file, const char *command)
{
	struct target target = start("%s", command);

	capture(&target, text("-o %s", file));
	discard(&target);
}

static void take_both(void)
{
	take("snap.core", "deadlock");
	take("omp.core.zst", "omp_truth.gcc-O2 tasks");
}

static struct outcome shell(const char *host, const char *sql)
{
	setenv("SQL", sql, 1);
	return run("printf '.load panalyze\\n%%s\\n' \"$SQL\" | %s sqlite3", host);
}

static const char *answers(const char *sql)
{
	struct outcome outcome = shell(HOSTED, sql);

	assert_string_equal(outcome.err, "");
	assert_int_equal(outcome.status, 0);
	return outcome.out;
}

static void in_python(const char *check)
{
	skip_unless(!access(PYTHON, X_OK), PYTHON);
	assert_string_equal(
		output_of(LEAKY PYTHON " $SOURCE/tests/support/guest.py %s 2>&1", check), "ok");
}

TEST(every_table_has_the_rows_that_panalyze_saves)
{
	take_both();
	output_of("mkdir folder && cp " GPU " folder && mv omp.core.zst folder && "
		  "tar xf $SOURCE/tests/data/chapel/synthetic.tar.xz && "
		  "panalyze snap.core --db part.db --tables all && rm snap.core && "
		  "panalyze folder halo14 part.db --db whole.db --tables "
		  "default,registers,variables");

	const char *select =
		output_of("sqlite3 whole.db \"select 'select * from ' || name || ';' "
			  "from sqlite_schema where name not in ('about', 'pointers')\"");

	setenv("SELECT", select, 1);
	output_of("sqlite3 -quote whole.db \"$SELECT\" >expected");
	answers(text("select panalyze_open('folder', 'halo14', 'part.db');\n"
		     ".mode quote\n.output got\n%s",
		     select));
	output_of("diff expected got && [ $(wc -l <got) -gt 1000 ]");
}

TEST(named_queries_print_as_they_do_in_panalyze)
{
	take_both();
	assert_string_equal(
		answers("select panalyze_open('snap.core', '--detail=function', 'omp.core.zst');"
			"select panalyze_query() || panalyze_query('Summary') || "
			"panalyze_query('tree') "
			"|| panalyze_query('task-tree', 'csv') "
			"|| panalyze_query('locals', 'json', 'thread=2');"),
		text("2\n%s\n\n",
		     output_of("for what in '' '' '-q tree' '-q task-tree --format csv' "
			       "'-q locals --format json --param thread=2'; do "
			       "panalyze snap.core omp.core.zst --detail function $what; done")));
}

TEST(the_users_own_queries_are_there_too)
{
	take("snap.core", "deadlock");
	output_of("echo 'select count(*) + :more as n from threads' >mine.sql");
	assert_string_equal(shell("PANALYZE_QUERIES=$PWD " HOSTED,
				  "select panalyze_open('snap.core');"
				  "select panalyze_query('mine', 'more=10', 'csv');")
				    .out,
			    "1\nn\n14\n\n");
}

TEST(options_find_a_program_that_has_moved)
{
	const char *ask = "select eval('accounts[0].owner') where exists "
			  "(select 1 from frames where function = 'transfer');";

	output_of("cp $TARGETS/deadlock .");
	take("snap.core", "./deadlock");
	output_of("mv deadlock moved");

	const char *said = answers(text("select panalyze_open('snap.core'); %s"
					"select panalyze_notices();"
					"select panalyze_open('--exe', 'moved', 'snap.core'); %s",
					ask, ask));

	assert_contains(said, "1\nsnap.core: ");
	assert_contains(said, "--exe");
	assert_contains(said, "\n1\nsavings\n");
}

TEST(mistakes_are_sql_errors_and_the_host_goes_on)
{
	static const char *const cases[][2] = {
		{ "* from threads", "no input is open" },
		{ "eval('1')", "no input is open" },
		{ "panalyze_query()", "no input is open" },
		{ "panalyze_open()", "name a core file" },
		{ "panalyze_open(null)", "argument 1 is NULL" },
		{ "panalyze_open('snap.core' || char(0))", "holds a NUL" },
		{ "panalyze_open('missing')", "missing: No such file" },
		{ "panalyze_open('empty')", "empty holds no core files" },
		{ "panalyze_open('--help')", "takes no --help" },
		{ "panalyze_open('--db', 'x', 'snap.core')", "takes no --db" },
		{ "panalyze_open('--ompd-library=snap.core')", "takes no --ompd-library" },
		{ "panalyze_open('--pid', 0)", "take a snapshot with pcap --pid" },
		{ "panalyze_open('--exe')", "--exe needs a value" },
		{ "panalyze_open('--unfold=1')", "--unfold takes no value" },
		{ "panalyze_open('snap.core', '--sysroot=none')", "--sysroot none: No such" },
		{ "panalyze_open('--detail', 'x')", "--detail takes function" },
		{ "panalyze_open('snap.core', 'missing')", "the other inputs are open" },
		{ "panalyze_query('nonsense')", "no query named 'nonsense'" },
		{ "panalyze_query('tree', 'xml')", "takes table, csv or json" },
		{ "panalyze_query('tree', 'x=1')", "no use for --param x" },
		{ "eval('1 +', 1)", "eval: '1 +'" },
	};
	const char *sql = "";

	take("snap.core", "deadlock");
	output_of("mkdir empty");
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		sql = text("%sselect %s;\n", sql, cases[i][0]);

	struct outcome outcome = shell(LEAKY, text("%sselect kind from findings;", sql));
	const char *rest = outcome.err;

	assert_string_equal(outcome.out, "deadlock\n");
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_contains(rest, cases[i][1]);
		rest = strstr(rest, cases[i][1]) + 1;
	}
}

TEST(a_damaged_or_partial_database_says_so)
{
	take("snap.core", "deadlock");
	output_of("panalyze snap.core --db snap.db && sqlite3 snap.db 'update frames set thread = "
		  "99'");
	assert_contains(answers("select panalyze_open('snap.db'); select * from variables;"
				"select panalyze_notices();"),
			"snap.db was saved without variables");
	assert_fails(shell(LEAKY, "select panalyze_open('snap.db'); select * from frames;"), 1,
		     "snap.db is damaged");
}

TEST(it_exports_one_name_and_cannot_end_or_change_its_host)
{
	assert_string_equal(output_of("nm -Dj --defined-only $PROGRAMS/panalyze.so"),
			    "sqlite3_panalyze_init");
	assert_lacks(output_of("ldd $PROGRAMS/panalyze.so"), "sqlite");
	/* The sanitizer's tables keep all code in. */
	skip_unless(!SANITIZED, "a build without sanitizers");
	assert_string_equal(
		run("nm -Dju $PROGRAMS/panalyze.so | grep -E '^(_?exit|errx?|abort|sig(nal|action|"
		    "procmask)|pthread_sigmask|setrlimit|setlocale|getopt.*|fork|ptrace|setenv|"
		    "chdir|"
		    "raise|kill|stdout|timer_create|sqlite3.*)(@|$)'")
			.out,
		"");
}

TEST(it_uses_whichever_sqlite_loads_it)
{
	const char *host = "sqlite_host $PROGRAMS/panalyze.so";

	take("snap.core", "deadlock");
	output_of("panalyze snap.core --db snap.db");
	assert_string_equal(
		output_of(HOSTED
			  "%s \"select panalyze_open('snap.db')\" 'select kind from findings' "
			  "\"select panalyze_open('snap.core')\" \"select eval('1 + 2')\"",
			  host),
		"1\ndeadlock\n1\n3");
	assert_fails(run(LEAKY "OLD=1 %s", host), 1,
		     "needs SQLite 3.39 or later, and this is 3.38.5");
	assert_fails(run(LEAKY "SECOND=1 %s", host), 1, "already serves another SQLite");
}

TEST(connections_keep_apart_also_on_threads)
{
	take_both();
	in_python("replacing snap.core omp.core.zst");
	in_python("threads snap.core omp.core.zst");
}

TEST(the_host_keeps_its_settings_and_its_database)
{
	take_both();
	in_python("beside_own_tables snap.core");
	skip_unless(!run("localedef -i de_DE -f ISO-8859-1 ./de_DE").status, "locales");
	setenv("LOCPATH", text("%s:/usr/lib/locale", output_of("pwd")), 1);
	in_python("untouched snap.core omp.core.zst");
	unsetenv("LOCPATH");
}

/* With sanitizers, the shell's runs above show leaks, and memory cannot be limited. */
TEST(closing_frees_memory_and_a_lack_of_it_is_an_error)
{
	skip_unless(!SANITIZED, "a build without sanitizers");
	take_both();
	in_python("freeing snap.core omp.core.zst " GPU);
	in_python("starved snap.core");
}

TEST(the_examples_in_the_manual_work)
{
	skip_unless(!access(PYTHON, X_OK), PYTHON);
	take("snap.core", "deadlock");
	output_of("awk '/^```$/ { file = \"\" } file { print >file } /^```./ { file = ++n \".\" "
		  "substr($0, 4) }' $SOURCE/docs/other-tools.md");
	assert_string_equal(output_of("echo *.sh *.python"), "1.sh 3.sh 2.python 4.python");

	const char *said = output_of("sh -e 1.sh");

	assert_contains(said, "\"thread\" INTEGER, -- Joins `threads`.\n");
	assert_contains(said, "\ndeadlock|2 threads wait");
	assert_contains(output_of(PYTHON " 2.python"), "[('deadlock', '2 threads wait");
	assert_contains(output_of(LEAKY "sh -e 3.sh"), " savings ");
	assert_contains(output_of(LEAKY PYTHON " 4.python"), "'transfer', 'teller'");
}
