/* panalyze at a terminal: the shell, --watch, tables that fit, suggestions and source lines. */
#include "tests/support/terminal.h"

#include "analyze/output/fitting.h"
#include "analyze/output/shorten.h"
#include "lib/base/text.h"
#include "tests/support/e_server.h"

#include <signal.h>

#define PROMPT "panalyze> "
#define SHELL "NO_COLOR=1 XDG_STATE_HOME=$PWD/state panalyze -i "
#define LONG_NAME                                                                                  \
	"Solver<std::map<std::string, std::vector<double, std::allocator<double> > >, "            \
	"Preconditioner<float> >::step"

static void need_core(void)
{
	if (run("test -f hung.core").status) {
		snapshot_of("deadlock");
		output_of("mv snap.core hung.core");
	}
}

static const char *shown(unsigned short columns, const char *command)
{
	struct outcome outcome = terminal_finish(terminal_start(columns, 24, command));

	assert_int_equal(outcome.status, 0);
	return outcome.out;
}

static size_t widest_line(const char *lines)
{
	size_t widest = 0;

	text_init();
	for (struct bytes rest = text_bytes(lines); rest.size;) {
		size_t width = screen_width(text_take_line(&rest));

		widest = MAX(widest, width);
	}
	return widest;
}

static const char *answer(struct terminal *terminal, const char *keys)
{
	terminal_type(terminal, keys);
	terminal_await(terminal, "\n");
	return terminal_await(terminal, PROMPT);
}

static struct terminal *start_shell(const char *inputs)
{
	struct terminal *terminal = terminal_start(80, 24, text(SHELL "%s", inputs));

	terminal_await(terminal, PROMPT);
	return terminal;
}

static void leave(struct terminal *terminal)
{
	terminal_type(terminal, "\004");
	assert_int_equal(terminal_finish(terminal).status, 0);
}

TEST(the_shell_completes_names_and_remembers)
{
	need_core();

	struct terminal *terminal = start_shell("hung.core");

	assert_contains(answer(terminal, ".for\t cs\t\n.sch\t open_f\t\n"), PROMPT);
	assert_contains(terminal_await(terminal, "\n" PROMPT), "name,type,meaning\nsnapshot,");
	assert_contains(answer(terminal, "select hex6\t(count(simd_w\t)) as n\nfrom threads;\n"),
			"\nn\n0x4\n");
	assert_contains(answer(terminal, ".run backt\t thr\t2\n"), ",transfer,");
	assert_contains(answer(terminal, ".chapel-ta\t"), "chapel-tags   chapel-tasks");
	answer(terminal, "\003");
	leave(terminal);
	assert_string_equal(output_of("stat -c %%a state/panalyze state/panalyze/history"),
			    "700\n600");
	terminal = start_shell("hung.core");
	assert_contains(answer(terminal, "\020\n"), "transfer");
	kill(terminal->pid, SIGTERM);
	assert_int_equal(terminal_finish(terminal).status, 128 + SIGTERM);
}

TEST(a_cancelled_query_leaves_the_shell_and_its_answers_whole)
{
	static const char count[] = "select count(*) || ' frames' from frames where line;\n";

	snapshot_of("workload 1 16 3000 quiet");

	const char *right = query("snap.core", count);
	struct terminal *terminal = start_shell("snap.core");

	terminal_type(terminal, "select 'be' || 'gun'; with recursive n(i) as (select 1 union all "
				"select i + 1 from n) select count(*) from stacks, n;\n");
	terminal_await(terminal, "begun");
	terminal_type(terminal, "\003");
	assert_contains(terminal_await(terminal, PROMPT), "panalyze: cancelled\n");
	terminal_type(terminal, "select 'never\n");
	terminal_await(terminal, "...> ");
	answer(terminal, "\003");
	terminal_type(terminal, count);
	terminal_await(terminal, right);
	terminal_await(terminal, PROMPT);
	leave(terminal);
}

TEST(piped_input_is_answered_however_it_was_saved)
{
	need_core();
	output_of("printf '\\357\\273\\277-- note\\r\\n.FORMAT csv\\r\\n\\r\\nselect count(*) as "
		  "n\\r\\n"
		  "from "
		  "threads;\\r\\n.summary\\r\\n.summary\\r\\n.tables\\r\\n.queries\\r\\n.help\\r\\n"
		  ".schema\\r\\nselect 6 * 7' >script");

	const char *out = output_of("panalyze hung.core -i <script");

	assert_true(text_starts_with(out, "n\n4\nfinding,thread,message\n"));
	assert_contains(out, "\nfindings,\"What looks wrong");
	assert_lacks(out, "job_findings");
	assert_contains(out, "\"thread, lane\"");
	assert_contains(out, "\nwaits.owner,integer,");
	assert_true(text_ends_with(out, "\n42"));

	struct outcome outcome = run("printf '.tabels\\nselect 6 * 7;' | panalyze hung.core -i");

	assert_int_equal(outcome.status, 1);
	assert_contains(outcome.err, "did you mean 'tables'?");
	assert_contains(outcome.out, "42");
}

TEST(a_live_shell_holds_one_moment_and_says_when_it_takes_another)
{
	struct target target = start("deadlock");
	struct terminal *terminal = start_shell(text("--pid %d --format csv", target.pid));
	const char *same = "select 'same ' || (taken_at = first) from snapshots, mine;\n";

	answer(terminal, "create table mine as select taken_at as first from snapshots;\n");
	assert_contains(answer(terminal, ".findings\n"), "2 threads wait for each other");
	assert_contains(answer(terminal, same), "same 1");
	assert_contains(answer(terminal, "select eval('accounts[0].balance');\n"),
			"captured again");
	assert_contains(answer(terminal, same), "same 0");
	assert_lacks(answer(terminal, "select count(*) from variables;\n"), "captured");
	assert_contains(answer(terminal, ".refresh\n"), "4 threads in 1 snapshot, captured at");
	discard(&target);
	assert_contains(answer(terminal, ".refresh\n"),
			"nothing was refreshed: the target has ended");
	assert_contains(answer(terminal, ".findings\n"), "2 threads wait for each other");
	leave(terminal);
}

/* Under the sanitizer, leaked memory fails it too. */
TEST(refreshing_leaks_no_descriptors)
{
	struct target target = start("omp_deadlock.gcc-O2");

	need_core();
	output_of(
		"tar xf $SOURCE/tests/data/chapel/synthetic.tar.xz halo14; for i in $(seq 12); do "
		"printf '.refresh\\n.summary\\n.locals\\nselect count(*) from registers;\\n'; "
		"done >script");

	struct outcome outcome = run("(ulimit -n 64; panalyze -i --pid %d hung.core halo14 "
				     "$SOURCE/tests/data/nvidia/synthetic-fault-G-r580.nvcudmp.xz "
				     "<script >out) && grep -c 'waits for lock savings' out",
				     target.pid);

	assert_int_equal(outcome.status, 0);
	assert_string_equal(outcome.out, "12\n");
	discard(&target);
}

TEST(watch_redraws_within_the_screen_until_the_target_ends)
{
	struct target target = start("deadlock");
	struct terminal *terminal =
		terminal_start(60, 12, text("panalyze --pid %d --watch 0.02", target.pid));

	terminal_await(terminal, "\033[J");

	const char *frame = terminal_await(terminal, "\033[J");
	size_t lines = 0;

	for (const char *next = frame; *next; next++)
		lines += *next == '\n';
	assert_true(text_starts_with(frame, "\033[H-- "));
	assert_int_equal(lines, 11);
	assert_contains(frame, "2 threads wait for each other");
	terminal_type(terminal, "\003");
	assert_int_equal(terminal_finish(terminal).status, 128 + SIGINT);

	terminal = terminal_start(
		60, 12,
		text("panalyze --pid %d --watch 0.02 --format csv 'create table t as "
		     "select count(*) as n from threads; select * from t' >log",
		     target.pid));
	eventually("[ $(wc -l <log) -gt 3 ]");
	discard(&target);

	struct outcome outcome = terminal_finish(terminal);

	assert_int_equal(outcome.status, 0);
	assert_contains(outcome.out, "has ended");
	assert_string_equal(output_of("head -4 log"), "n\n4\n4\n4");
}

TEST(tables_fit_a_terminal_and_stay_whole_elsewhere)
{
	static const char *const queries[] = { "", "-q tree", "-q findings", "-q backtrace",
					       "'select * from threads'" };
	const char *name = "panalyze hung.core \"select '" LONG_NAME "' as function\"";

	need_core();
	for (size_t i = 0; i < COUNT_OF(queries); i++)
		assert_in_range(widest_line(shown(80, text("panalyze hung.core %s", queries[i]))),
				20, 80);
	assert_contains(shown(80, name), "\nSolver<...>::step\n");
	assert_contains(shown(200, name), LONG_NAME);
	assert_contains(shown(80, text("%s --format csv", name)), LONG_NAME);
	assert_contains(output_of("%s", name), LONG_NAME);
	assert_contains(shown(80, name), "\033[1mfunction");
	assert_lacks(shown(80, text("NO_COLOR=1 %s", name)), "\033");
	assert_lacks(shown(80, text("TERM=dumb %s", name)), "\033");

	const char *again = strstr(shown(80, "NO_COLOR=1 panalyze hung.core"), "The top, again:");

	assert_contains(again, "2 threads wait for each other");
	assert_contains(again, "  pthread_mutex_lock(&to->lock);");
	assert_lacks(output_of("panalyze hung.core"), "The top");
	assert_string_equal(
		run("trap '' PIPE; panalyze hung.core 'select * from symbols' | head -1").err, "");
}

TEST(only_names_and_paths_are_shortened)
{
	static const char *const cases[][2] = {
		{ LONG_NAME " at /home/ada/src/solver.cc:12",
		  "Solver<...>::step at .../solver.cc:12" },
		{ "operator<< <std::char_traits<char> >", "operator<< <std::char_traits<char> >" },
		{ "Grid<double>::operator<(Other const&) > 1",
		  "Grid<double>::operator<(Other const&) > 1" },
		{ "for (i = 0; i<count_of_all; i++) p->x",
		  "for (i = 0; i<count_of_all; i++) p->x" },
		{ "<signal handler called> 3/4", "<signal handler called> 3/4" },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		AUTO_BUFFER out = { 0 };

		shorten(&out, text_bytes(cases[i][0]), DROP_FOLDERS);
		assert_string_equal(buffer_text(&out), cases[i][1]);
	}
}

static size_t count_of(const char *whole, const char *part)
{
	size_t count = 0;

	for (; (whole = strstr(whole, part)); whole += strlen(part))
		count++;
	return count;
}

TEST(any_table_fits_any_width_and_loses_no_text)
{
	static const char *const pieces[] = { "x", "xxxxxxx", " ", "界", "é", "│  ", "_", "," };

	text_init();
	for (int round = 0; round < 500; round++) {
		struct screen screen = { 20 + random_below(100), 24, .has_colour = round % 2 };
		CLEANUP(grid_free) struct grid grid = { 0 };
		size_t columns = 1 + random_below(8);
		AUTO_BUFFER out = { 0 };

		for (size_t i = 0; i < columns; i++)
			array_add(&grid.columns, i % 2 ? "a_rather_long_heading" : "n");
		for (size_t cells = 0; cells < 3 * columns;) {
			size_t start = grid.text.size, width = 0;

			for (uint64_t left = random_below(1 + random_below(40)); left; left--)
				width += text_escape(
					&grid.text,
					text_bytes(pieces[random_below(COUNT_OF(pieces))]), "");
			cells += array_add(&grid.fragments, start, grid.text.size - start, width,
					   random_below(4) > 0)
					 ->ends_cell;
		}
		buffer_text(&grid.text);
		fitting_print(&grid, &screen, false, &out);
		assert_in_range(widest_line(buffer_text(&out)), 1, screen.columns);
		assert_int_equal(count_of(buffer_text(&out), "x"),
				 count_of(buffer_text(&grid.text), "x"));
		assert_int_equal(count_of(buffer_text(&out), "界"),
				 count_of(buffer_text(&grid.text), "界"));
	}
}

TEST(a_misspelt_name_gets_a_suggestion)
{
	static const char *const cases[][2] = {
		{ "panalyze hung.core 'select * from thraeds'", "did you mean 'threads'?" },
		{ "panalyze hung.core 'select f.fucntion from frames f'",
		  "did you mean 'function'?" },
		{ "panalyze hung.core 'select wchan from frames'", "it is in threads" },
		{ "panalyze hung.core 'select symbl(1)'", "did you mean 'symbol'?" },
		{ "panalyze hung.core --fromat=csv", "did you mean '--format'?" },
		{ "panalyze hung.core --format jsno", "did you mean 'json'?" },
		{ "panalyze hung.core --detail lines", "did you mean 'line'?" },
		{ "panalyze hung.core --db out --tables stack", "did you mean 'stacks'?" },
		{ "panalyze hung.core -q backtarce", "did you mean 'backtrace'?" },
		{ "panalyze hung.core -q locals --param thred=1", "did you mean 'thread'?" },
		{ "pcap --stack-only", "did you mean '--stacks-only'?" },
	};

	need_core();
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_contains(run("%s", cases[i][0]).err, cases[i][1]);
	assert_lacks(run("panalyze hung.core 'select * from zebra'").err, "did you mean");
}

TEST(users_add_named_queries_only_in_their_own_folders)
{
	need_core();
	output_of(
		"mkdir -p config/panalyze/queries team; echo 'select 7' | tee here.sql "
		">team/shared.sql;"
		"printf '\\357\\273\\277-- Counts them.\\r\\nselect count(*) + coalesce(:extra, 0) "
		"-- :not\\r\\nfrom threads\\r\\n' >config/panalyze/queries/Count.SQL");

	const char *ours = "XDG_CONFIG_HOME=$PWD/config PANALYZE_QUERIES=$PWD/team:. panalyze";

	assert_contains(output_of("%s hung.core -q count --param extra=100", ours), "104");
	assert_contains(output_of("%s hung.core -q shared", ours), "7");
	assert_contains(output_of("%s --help", ours),
			"  Count             Counts them.\n                    Takes extra.\n");
	assert_fails(run("%s hung.core -q here", ours), 2, "there is no query named 'here'");
	assert_string_equal(
		output_of("XDG_CONFIG_HOME=/nowhere panalyze --help | sed '1,/^Named/d' | "
			  "awk 'length > 80 || substr($0, 21) !~ /^[A-Z].*[.]$/'"),
		"");
}

static const char *source_in(const char *options)
{
	return query(text("snap.core %s", options),
		     "select distinct source_status(thread, file), "
		     "instr(source(thread, file, line, 0), '&to->lock') > 0 "
		     "from frames where function = 'transfer'");
}

static void build_and_capture(const char *compiler)
{
	output_of("rm -rf src; mkdir src; sed 's/$/\\r/' $SOURCE/tests/targets/deadlock.c "
		  ">src/bank.c; "
		  "touch -d yesterday src/bank.c; "
		  "%s -g -D_GNU_SOURCE -I$SOURCE/tests/targets -pthread -o bank src/bank.c",
		  compiler);
	snapshot_of("./bank");
}

TEST(source_is_shown_only_if_it_is_the_programs_own)
{
	build_and_capture("gcc");
	assert_string_equal(source_in(""), "older,1");
	assert_lacks(output_of("panalyze snap.core"), "\\x0d");
	output_of("mkdir away; mv bank away");
	assert_string_equal(source_in("--exe away/bank"), "untrusted,");
	assert_string_equal(source_in("--exe away/bank --source-dir ."), "older,1");
	output_of("mv away/bank .; touch -d tomorrow src/bank.c");
	assert_string_equal(source_in(""), "newer,");
	assert_contains(output_of("panalyze snap.core"), "the file is newer than the program");
	output_of("mv src/bank.c away");
	assert_contains(output_of("panalyze snap.core --source-dir away"), "which may differ");
	output_of("mkfifo src/bank.c");
	assert_string_equal(source_in(""), "not found,");
	output_of("cp away/bank.c secret; touch -d yesterday secret; ln -sf ../secret src/bank.c");
	assert_string_equal(source_in("--source-dir src"), "not found,");
	assert_query("snap.core", "select source(1, '$SOURCE/tests/test_shell.c', 1) is null", "1");

	build_and_capture("clang -gdwarf-5");
	output_of("touch -d tomorrow src/bank.c; mkdir -p root$PWD; cp -r src root$PWD");
	assert_string_equal(source_in(""), "verified,1");
	output_of("sed -i 1d src/bank.c; touch -d yesterday src/bank.c");
	assert_string_equal(source_in(""), "differs,");
	assert_string_equal(source_in("--sysroot root"), "verified,1");
}

TEST(a_live_chip_is_refreshed_and_warned_of_once)
{
	struct target server = start_server("");
	struct outcome outcome = run("panalyze --epiphany 127.0.0.1:%ld", server_port(&server));

	assert_int_equal(count_of(outcome.err, "--multiprocess"), 1);
	discard(&server);
	server = start_server("--multiprocess");
	assert_string_equal(output_of("printf '.refresh\\nselect count(*) from epiphany_cores;' | "
				      "panalyze --epiphany 127.0.0.1:%ld -i --format csv | tail -1",
				      server_port(&server)),
			    "16");
	discard(&server);
}
