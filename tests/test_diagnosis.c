/* What threads wait for, and the findings, on programs that hang or crash in a known way. */
#include "tests/support/openmp.h"

#include <signal.h>

/* Threads go by their OpenMP numbers. */
#define WAITS(condition)                                                                           \
	"select o.thread_num, kind, object, p.thread_num, evidence from waits w join omp_threads " \
	"o using (thread) "                                                                        \
	"left join omp_threads p on p.thread = owner where " condition " order by 1"
#define OPENMP_WAITS WAITS("kind not in ('syscall', 'sleep')")
#define LOCK_WAITS WAITS("kind in ('lock', 'critical')")
#define FINDINGS "select kind, thread_num from findings left join omp_threads using (thread)"

static long line_of(const char *pattern)
{
	return number_from("grep -n '%s' $SOURCE/tests/targets/omp_hang.c | cut -d: -f1", pattern);
}

/* Leaves snap.core, with only the stacks, from the last setup. */
static void hangs(const char *way, const char *variables, const char *sql, const char *expected,
		  const char *finding)
{
	each_setup(setup) {
		struct target target = start_openmp(&setup, variables, "omp_hang", way);

		capture_once_settled(
			&target, text("%s; select kind from findings", sql),
			text("%s\n\nkind%s%s", expected, *finding ? "\n" : "", finding));
		capture(&target, "--stacks-only");
		assert_query("snap.core", sql, expected);
		finish(&target);
	}
}

TEST(locks_taken_in_opposite_orders_are_a_deadlock)
{
	hangs("locks", "", OPENMP_WAITS,
	      "0,barrier,end of "
	      "region,1,recorded\n1,lock,right,2,inferred\n2,lock,left,1,inferred\n3,barrier,end "
	      "of region,1,recorded",
	      "deadlock");
	assert_contains(output_of("panalyze snap.core | head -n 8"),
			"waits for lock right, held by thread");
	assert_query(
		"snap.core",
		"select thread_num, omp_state from omp_threads where thread_num < 2 order by 1",
		"0,wait_barrier_implicit_parallel\n1,wait_lock");
}

TEST(waiters_that_spin_are_found_too)
{
	/* libgomp spins for long only if it believes that each thread has a CPU. */
	hangs("locks",
	      "OMP_WAIT_POLICY=active GOMP_SPINCOUNT=infinite LD_PRELOAD=$TARGETS/many_cpus.so",
	      "select thread_num, kind, spinning, owner is not null from waits join omp_threads "
	      "using (thread) order by 1",
	      "0,barrier,1,1\n1,lock,1,1\n2,lock,1,1\n3,barrier,1,1", "deadlock");
}

TEST(a_lock_at_a_computed_address_gets_its_owner_from_the_release_ahead)
{
	hangs("heap_locks", "", LOCK_WAITS,
	      "0,lock,,1,inferred\n1,lock,,2,inferred\n2,lock,,3,inferred\n3,lock,,0,inferred",
	      "deadlock");
}

TEST(helpers_that_take_and_give_a_lock_are_seen_through)
{
	hangs("guards", "", LOCK_WAITS, "1,lock,right,2,inferred\n2,lock,left,1,inferred",
	      "deadlock");
}

TEST(criticals_have_names_and_owners)
{
	hangs("criticals", "", LOCK_WAITS,
	      "1,critical,(unnamed),2,inferred\n2,critical,alpha,1,inferred", "deadlock");
}

TEST(a_nestable_lock_records_its_owner)
{
	hangs("nest_lock", "", LOCK_WAITS, "1,lock,nestable,3,recorded", "straggler");
	assert_query("snap.core", FINDINGS, "straggler,3");
}

TEST(libomp_records_owners_under_some_settings)
{
	static const char *const settings[] = { "KMP_CONSISTENCY_CHECK=all", "KMP_LOCK_KIND=tas",
						"KMP_LOCK_KIND=futex" };

	each_setup(setup) {
		for (size_t i = 0; setup.is_libomp && i < COUNT_OF(settings); i++) {
			struct target target =
				start_openmp(&setup, settings[i], "omp_hang", "locks");

			capture_once_settled(&target, LOCK_WAITS,
					     "1,lock,right,2,recorded\n2,lock,left,1,recorded");
			finish(&target);
		}
	}
}

TEST(a_deadlock_can_run_through_a_barrier_or_be_one_thread)
{
	hangs("lock_across_barrier", "", WAITS("o.thread_num in (1, 2)"),
	      "1,lock,left,2,inferred\n2,barrier,within region,1,recorded", "deadlock");
	hangs("locks_twice", "", LOCK_WAITS, "1,lock,left,1,inferred", "deadlock");
	assert_contains(query("snap.core", "select message from findings"), "waits for itself");
}

TEST(an_owner_that_the_code_does_not_show_is_null)
{
	hangs("hidden_holder", "", "select kind, owner, evidence from waits where kind = 'lock'",
	      "lock,,", "straggler\nstraggler\nstraggler");
}

TEST(a_barrier_that_some_threads_skip_is_a_mismatch)
{
	hangs("mismatch", "", OPENMP_WAITS,
	      "0,barrier,end of region,,\n1,barrier,within region,,\n2,barrier,end of "
	      "region,,\n3,barrier,end of region,,",
	      "barrier-mismatch");
	assert_query("snap.core", FINDINGS, "barrier-mismatch,1");
}

TEST(a_barrier_names_the_thread_that_it_waits_for)
{
	hangs("late_leader", "", OPENMP_WAITS,
	      "1,barrier,end of region,0,recorded\n2,barrier,end of "
	      "region,0,recorded\n3,barrier,end of region,0,recorded",
	      "straggler");
	assert_query("snap.core", "select count(stalled_seconds) from regions", "0");
}

TEST(a_running_straggler_is_found_by_watching_the_barrier)
{
	each_setup(setup) {
		struct target target = start_openmp(&setup, "", "omp_hang", "straggler");

		capture_once_settled(&target, FINDINGS, "straggler,2");
		finish(&target);
		assert_query("snap.core", "select max(stalled_seconds) >= 0.5 from regions", "1");
		assert_contains(query("snap.core", "select message from findings"),
				"3 of 4 threads wait at a barrier");
		assert_contains(query("snap.core", "select message from findings"),
				" in compute (");
	}
}

TEST(a_thread_that_is_stuck_in_the_kernel_is_still_one_of_its_team)
{
	each_setup(setup) {
		struct target target = start_openmp(&setup, "", "omp_hang", "stuck");

		capture(&target, "--stacks-only");
		discard(&target);
		assert_query("snap.core",
			     "select thread_num from omp_threads join threads using (thread) where "
			     "thread_state = 'uninterruptible'",
			     "2");
		assert_query("snap.core", FINDINGS, "straggler,2");
	}
}

TEST(a_program_that_was_only_stopped_has_no_findings)
{
	struct target target = start("omp_hang.gcc-O2 straggler");

	output_of("$GDB -batch -nx -p %d -ex 'gcore gdb.core'", target.pid);
	kill(target.pid, SIGSTOP);
	eventually("! grep -q '^State:.[RS]' /proc/%d/task/*/status", target.pid);
	capture(&target, "");
	discard(&target);
	assert_query("snap.core gdb.core", "select * from findings", "");
	assert_query("snap.core gdb.core", "select count(owner) from waits where kind = 'barrier'",
		     "6");
}

TEST(waits_for_tasks_name_the_thread_that_runs_one)
{
	static const char sql[] = "select kind, owner = (select thread from tasks where kind = "
				  "'explicit') from waits where kind like 'task%'";

	hangs("taskwait", "", sql, "taskwait,1", "straggler");
	hangs("taskgroup", "", sql, "taskgroup,1", "straggler");
	hangs("last_task", "",
	      "select count(*) from waits where kind = 'barrier' and owner = (select thread from "
	      "tasks where kind = 'explicit')",
	      "3", "straggler");
	hangs("ordered", "", "select count(*) from waits where kind = 'ordered'", "3", "");
}

TEST(a_fork_after_libgomp_started_is_explained)
{
	/* The size of the child's team, and how many of the parent's three workers it counts on. */
	static const char *const cases[][2] = { { "4", "3" }, { "2", "1" }, { "6", "3" } };

	each_setup(setup) {
		for (size_t i = 0; !setup.is_libomp && i < COUNT_OF(cases); i++) {
			struct target parent = start_openmp(&setup, "", "omp_hang", cases[i][0]);
			struct target child = { (pid_t)strtol(parent.said, NULL, 10) };

			capture_once_settled(
				&child,
				"select kind, lost_threads from findings, regions where level",
				text("fork-after-openmp,%s", cases[i][1]));
			assert_query(text("--pid %d", child.pid), "select kind from findings",
				     "fork-after-openmp");
			assert_query(text("--pid %d", parent.pid), "select * from findings", "");
			discard(&parent);
		}
	}
}

static const char *findings_after_crash(const struct setup *setup, const char *variables,
					const char *way)
{
	assert_int_equal(run("rm -f core*; ulimit -c unlimited; env %s %s omp_hang.%s %s",
			     setup->environment, variables, setup->suffix, way)
				 .status,
			 128 + SIGSEGV);
	return query(
		"core*",
		"select kind, thread_num, message from findings join omp_threads using (thread)");
}

TEST(a_crash_has_its_line_and_an_overflow_its_stack_size)
{
	need_kernel_cores();
	each_setup(setup) {
		const char *found = findings_after_crash(&setup, "", "crash");

		assert_contains(
			found,
			"crash,2,Thread 1 crashed with SIGSEGV at address 0x10 in write_through (");
		assert_contains(found, text("omp_hang.c:%ld).", line_of("the crash")));
		assert_lacks(found, "straggler");
		found = findings_after_crash(&setup, "OMP_STACKSIZE=1M", "overflow");
		assert_contains(found, "stack-overflow,3,");
		assert_contains(found, " in use_stack (");
		assert_contains(found, "it needs more than 30");
		assert_contains(found, "OMP_STACKSIZE=1M is too small");
	}
}

TEST(a_fault_in_another_signals_handler_is_the_crash)
{
	output_of("cc -D_GNU_SOURCE -g -pthread -o crash $SOURCE/tests/targets/crash.c");
	assert_int_equal(run("pcap -o snap.core -- ./crash").status, 128 + SIGSEGV);
	assert_contains(query("snap.core", "select message from findings"), " in fault (");
	assert_query("snap.core", "select sum(in_handler) from frames", "0");
}

/* gfortran's handler runs on a thread that was waiting, and raises the signal again. */
TEST(a_hang_that_was_ended_by_a_signal_is_no_crash)
{
	need_kernel_cores();

	struct target target = start("sh -c 'ulimit -c unlimited; exec omp_truth.gfortran-O1'");

	capture_once_settled(&target, "select count(*) from waits where not spinning", "3");
	kill_for_core(&target, SIGABRT);
	assert_query("core*", FINDINGS, "straggler,1");
	assert_query("core*", OPENMP_WAITS,
		     "0,barrier,end of region,2,recorded\n2,lock,__solver_MOD_guard,1,inferred");
	output_of("rm core*");
	target = start("sh -c 'ulimit -c unlimited; exec deadlock'");
	kill_for_core(&target, SIGABRT);
	assert_query("core*", "select kind from findings", "deadlock");
	assert_query("core*", "select kind, count(owner) from waits where owner group by 1",
		     "join,1\nmutex,2");
}

static const char all_waits[] =
	"select t.thread_name, kind, iif(kind in ('pipe', 'file-lock'), substr(object, -5) in "
	"('whole', 'range') or object like 'pipe:%', object), "
	"coalesce(o.thread_name, owner_name), evidence, timed, spinning "
	"from waits w join threads t using (thread) left join threads o on o.thread = owner where "
	"w.thread > 2";
static const char expected_waits[] =
	"mutex,mutex,plain,holder,recorded,0,0\ntimed_mutex,mutex,plain,holder,recorded,1,0\n"
	"robust_mutex,mutex,robust,holder,recorded,0,0\npriority_mutex,mutex,priority,holder,"
	"recorded,0,0\n"
	"heap_mutex,mutex,,holder,recorded,0,0\nprinter,mutex,,holder,recorded,0,0\n"
	"reader,rwlock,written,holder,recorded,0,0\nwriter,rwlock,written,holder,recorded,0,0\n"
	"after_reader,rwlock,shared,holder,inferred,0,0\ncondition,condition,never,,,0,0\n"
	"semaphore,semaphore,empty,,,0,0\nbarrier,barrier,gate,,,0,0\njoiner,join,,holder,recorded,"
	"0,0\n"
	"pipe_reader,pipe,1,helper,recorded,0,0\npipe_writer,pipe,1,helper,recorded,0,0\n"
	"whole_file,file-lock,1,helper,recorded,0,0\nfile_range,file-lock,1,helper,recorded,0,0\n"
	"parent,child,,helper,recorded,0,0\nany_child,child,,helper,recorded,0,0\n"
	"sleeper,sleep,,,,1,0\nspinner,spinlock,spin,holder,inferred,0,1";

static void waits_have_their_holders(const char *command)
{
	struct target target = start("%s", command);

	capture_once_settled(&target, all_waits, expected_waits);
	assert_query(
		"snap.core",
		"select distinct owner_pid || char(10) from waits where thread > 2 and owner_pid",
		text("\"%s\"", target.said));
	assert_query("snap.core", "select * from findings", "");
	/* By now a stop has turned the timed waits into restart_syscall. */
	capture(&target, "--stacks-only");
	assert_query("snap.core", all_waits, expected_waits);
	assert_query(text("--pid %d", target.pid), all_waits, expected_waits);
	discard(&target);
}

TEST(each_wait_in_the_c_library_or_kernel_has_its_holder)
{
	waits_have_their_holders("waits");
}

TEST(waits_need_no_debug_file_for_the_c_library)
{
	output_of("mkdir lib; objcopy -R .note.gnu.build-id -R .gnu_debuglink $(cc "
		  "-print-file-name=libc.so.6) lib/libc.so.6");
	waits_have_their_holders("env LD_LIBRARY_PATH=$PWD/lib waits");
	assert_query("snap.core", "select status from modules where path like '%/libc.so.6'",
		     "no-debug-info");
	output_of("cc -D_GNU_SOURCE -g -O1 -static -o app $SOURCE/tests/targets/deadlock.c");
	snapshot_of("./app");
	assert_query("snap.core", "select kind, owner, function from waits where owner",
		     "join,2,main\nmutex,3,transfer\nmutex,2,transfer");
}

TEST(a_library_whose_name_only_starts_like_a_system_one_is_the_program)
{
	static const char *const names[] = { "libdlib",	    "librtree",	   "libpthreadpool",
					     "libc-client", "libm-solver", "ld-plugin" };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		output_of("cc -D_GNU_SOURCE -g -shared -fPIC -o %s.so "
			  "$SOURCE/tests/targets/deadlock.c && cc -o app ./%s.so",
			  names[i], names[i]);
		snapshot_of("./app");
		assert_query("snap.core",
			     "select distinct layer from frames where function = 'transfer'",
			     "program");
		assert_query("snap.core",
			     "select distinct function from waits where kind = 'mutex'",
			     "transfer");
	}
}

TEST(a_deadlock_of_mutexes_leads_the_summary)
{
	snapshot_of("deadlock");
	assert_contains(output_of("panalyze snap.core | head -n 3"),
			"2 threads wait for each other");
	assert_query("snap.core", "select object, owner, function from waits where kind = 'mutex'",
		     "accounts+0x48,3,transfer\naccounts+0x10,2,transfer");
}

TEST(the_findings_have_the_columns_that_the_manual_gives)
{
	snapshot_of("deadlock");
	assert_query("snap.core", "select name from pragma_table_info('findings')",
		     output_of("panalyze --schema | sed -n '/^## findings/,/^## problems/s/^| "
			       "`\\([a-z]*\\)`.*/\\1/p'"));
}
