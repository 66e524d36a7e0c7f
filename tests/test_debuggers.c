/* Debuggers open our cores, and agree with panalyze. `make test-compat` runs this with gdb 18. */
#include "tests/support/harness.h"

#include <signal.h>

#define VALUES "$SOURCE/tests/targets/values.cc"

/* Ours, then the kernel's of the same sleeping process. */
static void make_both_cores(const char *command)
{
	need_kernel_cores();

	struct target target = start("sh -c 'ulimit -c unlimited; exec %s'", command);

	eventually("! grep -q '^State:.R' /proc/%d/task/*/status", target.pid);
	capture(&target, "");
	eventually("! grep -q '^State:.R' /proc/%d/task/*/status", target.pid);
	kill_for_core(&target, SIGABRT);
	output_of("mv core* kernel.core");
}

/* Each tool lists the threads in its own order, and says how the process ended. */
static void shows_the_same(const char *tool, const char *keep, const char *expected)
{
	const char *shown[2];

	for (int kernel = 0; kernel <= 1; kernel++)
		shown[kernel] = output_of("CORE=%s.core; %s 2>&1 | grep -E '%s' | sed 's/^ *\\*//; "
					  "s/^ *//; s/-514/-4/; s/-512/-4/' | sort",
					  kernel ? "kernel" : "snap", tool, keep);
	assert_contains(shown[0], expected);
	assert_string_equal(shown[0], shown[1]);
}

TEST(gdb_shows_what_it_shows_for_a_kernel_core)
{
	make_both_cores("deadlock");
	shows_the_same("$GDB -batch -nx $TARGETS/deadlock -ex \"target core $CORE\" -ex 'thread "
		       "apply all bt full' -ex 'p accounts'",
		       "^#[1-9]| = ", "amount=50");
}

TEST(lldb_shows_what_it_shows_for_a_kernel_core)
{
	const char *lldb =
		output_of("command -v lldb || ls /usr/bin/lldb-[0-9]* 2>/dev/null | tail -1");

	skip_unless(*lldb, "lldb");
	make_both_cores("deadlock");
	shows_the_same(text("%s -b -x $TARGETS/deadlock -c $CORE -o 'bt all' -o 'target variable "
			    "accounts'",
			    lldb),
		       "frame #[1-9]|balance", "amount=50");
}

TEST(eu_stack_shows_what_it_shows_for_a_kernel_core)
{
	make_both_cores("deadlock");
	shows_the_same("eu-stack -s -i -e $TARGETS/deadlock --core $CORE",
		       "^#|^TID|\\.c:", "transfer");
}

TEST(panalyze_reads_kernel_and_gcore_cores_alike)
{
	const char *sql = "select tid, depth, frames.pc, function, line, eval('amount', thread, "
			  "depth) from threads join frames using (thread) order by 1, 2";
	struct target target = start("deadlock");

	capture(&target, "");
	output_of("$GDB -batch -nx -p %d -ex 'gcore gdb.core'", target.pid);
	assert_query("gdb.core", sql, query("snap.core", sql));
	assert_query("gdb.core", "select count(*) from problems", "0");
	finish(&target);
	make_both_cores("deadlock");
	assert_query("kernel.core", sql, query("snap.core", sql));
	assert_query("kernel.core",
		     "select signal, fault, complete, producer, method, executable like "
		     "'%/deadlock' from snapshots, threads where thread = 1",
		     "6,SIGABRT,1,,,1");
	assert_query("kernel.core", "select path, build_id from modules",
		     query("snap.core", "select path, build_id from modules"));
}

TEST(gdb_opens_an_extracted_bundle_and_a_stacks_only_core)
{
	output_of("cp $TARGETS/deadlock .");

	struct target target = start("./deadlock");

	capture(&target, "--bundle --stacks-only -o snap.zst");
	finish(&target);
	output_of("rm deadlock; panalyze snap.zst --extract \"it's here\" | sed 's/^gdb/$GDB/' "
		  ">open");

	const char *shown = output_of("eval \"$(cat open)\" -batch -nx -ex \"'thread apply all "
				      "bt'\" -ex \"'info shared'\" 2>&1");

	assert_contains(shown, "amount=50");
	assert_contains(shown, "start_thread");
	assert_contains(shown, "here/sysroot/lib");
}

static void agrees_with_gdb(const char *program, long fewest_values)
{
	const char *report =
		output_of("CORE=snap.core $GDB -batch -nx %s snap.core -x "
			  "$SOURCE/tests/support/compare_with_gdb.py 2>&1 | "
			  "grep -v ^warning: | grep -A99 -E '^(differs|totals|Traceback|Python)'",
			  program);
	const char *equal = strstr(report, "\"equal\": ");

	print_message("%s\n", strstr(report, "totals") ?: "");
	assert_lacks(report, "differ");
	assert_contains(report, "\"equal\": ");
	assert_true(equal && strtol(strchr(equal, ' '), NULL, 10) >= fewest_values);
}

static void agrees_on_own_programs(const char *compiler, const char *level)
{
	need_program(compiler);
	output_of("%s -g %s -pthread -o values " VALUES, compiler, level);
	snapshot_of("./values");
	agrees_with_gdb("values", 250);
	output_of(
		"%s -x c -D_GNU_SOURCE -g %s -pthread -o workload $SOURCE/tests/targets/workload.c",
		compiler, level);
	snapshot_of("./workload 1 16 25 quiet");
	agrees_with_gdb("workload", 2000);
}

TEST(values_agree_with_gdb_for_gcc)
{
	agrees_on_own_programs("g++", "-O0");
	agrees_on_own_programs("g++", "-O2");
}

TEST(values_agree_with_gdb_for_clang)
{
	agrees_on_own_programs("clang++", "-O0");
	agrees_on_own_programs("clang++", "-O2");
}

TEST(values_agree_with_gdb_for_the_python_interpreter)
{
	need_program("/usr/bin/python3");
	snapshot_of("/usr/bin/python3 $SOURCE/tests/targets/interpreter.py");
	skip_unless(!strcmp(query("snap.core", "select status from modules, snapshots where "
					       "modules.path = executable"),
			    "ok"),
		    "python3-dbg");
	agrees_with_gdb("/usr/bin/python3", 10000);
}
