/* Regions, tasks and ICVs, against what the programs themselves get from the omp_* calls. */
#include "capture/openmp/openmp.h"
#include "lib/base/file.h"
#include "lib/snapshot/core_read.h"
#include "tests/support/openmp.h"

#include <fcntl.h>
#include <signal.h>

#define SETTINGS                                                                                   \
	"OMP_CANCELLATION=true OMP_MAX_TASK_PRIORITY=5 OMP_SCHEDULE=dynamic,3 "                    \
	"OMP_NUM_THREADS=5,3 OMP_THREAD_LIMIT=50"

static void tells_the_truth(const char *scenario, const char *variables)
{
	each_setup(setup) {
		struct target target = start_openmp(&setup, variables, "omp_truth", scenario);

		capture(&target, "");
		assert_truth("snap.core", target.said, NULL);
		assert_query("snap.core", "select message from problems where kind = 'openmp'", "");
		capture(&target, "--stacks-only");
		assert_truth("snap.core", target.said, NULL);
		assert_truth(text("--pid %d", target.pid), target.said, NULL);
		finish(&target);
	}
}

TEST(nested_teams_have_their_own_numbers_and_icvs)
{
	tells_the_truth("nested", "");
	tells_the_truth("nested", SETTINGS " OMP_PROC_BIND=spread,close");
}

TEST(tasks_are_found_in_every_state)
{
	tells_the_truth("tasks", "");
	tells_the_truth("tasks", SETTINGS);
}

TEST(a_pool_between_regions_is_idle)
{
	each_setup(setup) {
		struct target target = start_openmp(&setup, "", "omp_truth", "idle");

		capture_once_settled(
			&target, "select kind, count(*) from waits where kind = 'idle'", "idle,3");
		assert_truth("snap.core", target.said, NULL);
		assert_query("snap.core",
			     "select omp_state, level from omp_threads where thread = 1",
			     "work_serial,0");
		assert_query("snap.core", "select * from findings", "");
		finish(&target);
	}
}

TEST(each_of_stacked_one_thread_regions_has_a_row)
{
	each_setup(setup) {
		struct target target = start_openmp(&setup, "", "omp_truth", "stacked");

		capture(&target, "--stacks-only");
		assert_truth("snap.core", target.said, NULL);
		assert_query("snap.core",
			     "select r.level, t.state, t.parent is null from regions r join tasks "
			     "t using (region) order by 1",
			     "0,suspended,1\n1,suspended,0\n2,suspended,0\n3,running,0");
		finish(&target);
	}
}

TEST(a_kernel_core_gives_the_same_rows)
{
	need_kernel_cores();
	each_setup(setup) {
		struct target target = start("sh -c 'ulimit -c unlimited; exec env %s "
					     "OMP_STACKSIZE=2M omp_truth.%s tasks'",
					     setup.environment, setup.suffix);

		kill_for_core(&target, SIGQUIT);
		assert_truth("core*", target.said, NULL);
		assert_query("core*",
			     "select json_extract(control_variables, '$.OMP_STACKSIZE') from "
			     "omp_runtimes",
			     "2M");
		assert_query("core*", "select * from findings", "");
		output_of("rm core*");
	}
}

TEST(the_settings_of_a_whole_runtime_are_read)
{
	static const char sql[] =
		"select name, value from icvs where scope = 'address-space' and value is not null "
		"and name not in ('cancel-var', 'max-task-priority-var', 'num-procs-var')";

	each_setup(setup) {
		struct target target =
			start_openmp(&setup,
				     "OMP_STACKSIZE=3M OMP_AFFINITY_FORMAT=%n "
				     "OMP_DISPLAY_AFFINITY=true OMP_TOOL=disabled "
				     "OMP_TOOL_LIBRARIES=none OMP_TOOL_VERBOSE_INIT=disabled",
				     "omp_truth", "idle");

		capture(&target, "--stacks-only");
		finish(&target);
		assert_query("snap.core", sql,
			     setup.is_libomp
				     ? "stacksize-var,3145728\ndebug-var,0\ndisplay-affinity-var,"
				       "1\ntool-var,0\naffinity-format-var,%n\n"
				       "tool-libraries-var,none\ntool-verbose-init-var,disabled"
			     : setup.version && setup.version < 9 ? "stacksize-var,3145728"
			     : setup.has_symbols ? "stacksize-var,3145728\ndisplay-affinity-var,"
						   "1\naffinity-format-var,%n"
						 : "stacksize-var,3145728\naffinity-format-var,%n");
		assert_query("snap.core",
			     "select name, status, read_by, openmp_version > 201000, tracks_states "
			     "from omp_runtimes",
			     setup.is_libomp ? "libomp,ok,layout,1,0" : "libgomp,ok,layout,1,0");
		if (setup.is_libomp || setup.has_symbols)
			assert_query("snap.core",
				     "select value from icvs where name = 'num-procs-var'",
				     output_of("nproc"));
	}
}

TEST(what_libomp_tracks_for_tools_is_null_unless_it_does)
{
	static const char tracked[] =
		"select count(recorded_state), (select count(scheduling_task) from tasks), "
		"(select count(*) > 0 from tasks join threads using (thread) where state = "
		"'running' "
		"and exit_frame between stack_start and stack_end) from omp_threads";
	static const char data[] =
		"select (select group_concat(hex64(tool_data), ' ') from omp_threads), (select "
		"hex64(max(tool_data)) from regions), "
		"(select count(*) from tasks where (tool_data is 0x300) <> (kind = 'explicit'))";

	each_setup(setup) {
		if (!setup.is_libomp || !strstr(setup.suffix, "clang"))
			continue;
		snapshot_of(text("env %s omp_truth.%s tasks", setup.environment, setup.suffix));
		assert_query("snap.core", tracked, "0,0,0");
		snapshot_of(text("env %s OMP_DEBUG=enabled omp_truth.%s tasks", setup.environment,
				 setup.suffix));
		assert_query("snap.core", tracked, "2,5,1");
		assert_query("snap.core",
			     "select count(*) from tasks where scheduling_task <> parent", "0");
		snapshot_of(
			text("env %s OMP_TOOL_LIBRARIES=$TARGETS/omp_tool.so omp_truth.%s tasks",
			     setup.environment, setup.suffix));
		assert_query("snap.core", data, "0x101 0x102,0x202,0");
	}
}

TEST(cpp_and_fortran_name_their_functions)
{
	assert_truth("snap.core", snapshot_of("omp_truth.g++-O1 tasks"), NULL);

	struct target target = start("omp_truth.gfortran-O1");

	capture_once_settled(
		&target, "select kind, object, evidence, function from waits where kind = 'lock'",
		"lock,__solver_MOD_guard,inferred,hold");
	discard(&target);
	assert_truth("snap.core", target.said, "thread");
	assert_query("snap.core",
		     "select thread_num, value from omp_threads join icvs using (thread) where "
		     "name = 'nthreads-var' order by 1",
		     "0,4\n1,5\n2,6");
}

TEST(a_snapshot_is_read_where_the_runtime_is_not_installed)
{
	static const char *const runtimes[][2] = { { "gcc", "libgomp.so.1" },
						   { "clang", "libomp.so.5" } };

	for (size_t i = 0; i < COUNT_OF(runtimes); i++) {
		output_of("mkdir lib; cp $(%s -print-file-name=%s) lib/libwheel-1f2e3d.so; ln -s "
			  "libwheel-1f2e3d.so lib/%s",
			  runtimes[i][0], runtimes[i][1], runtimes[i][1]);

		struct target target =
			start("env LD_LIBRARY_PATH=$PWD/lib omp_truth.%s-O2 tasks", runtimes[i][0]);

		capture(&target, "--stacks-only -o snap.zst");
		finish(&target);
		output_of("rm -r lib");
		assert_truth("snap.zst", target.said, NULL);
		assert_query("snap.zst",
			     "select module like '%/libwheel-1f2e3d.so' from omp_runtimes", "1");
	}
}

TEST(a_runtime_that_is_linked_in_is_read)
{
	output_of("gcc -D_GNU_SOURCE -g -O1 -fopenmp -static -w -o app "
		  "$SOURCE/tests/targets/omp_truth.c");
	assert_truth("snap.core", snapshot_of("./app nested"), NULL);
	assert_truth("snap.core", snapshot_of("./app tasks"), NULL);
}

TEST(two_runtimes_in_one_process_are_both_read)
{
	struct target target = start("python3 $SOURCE/tests/targets/two_runtimes.py");

	capture_once_settled(&target,
			     "select name, count(*), max(team_size) from omp_threads join "
			     "omp_runtimes using (omp_runtime) where level group by 1",
			     "libgomp,2,2\nlibomp,3,3");
	discard(&target);
	assert_query("snap.core", "select kind from findings", "two-runtimes");
}

TEST(a_runtime_that_has_not_started_has_no_rows_and_no_problem)
{
	snapshot_of("env LD_PRELOAD=libomp.so.5 deadlock");
	assert_query(
		"snap.core",
		"select status, (select count(*) from omp_threads), (select count(*) from icvs), "
		"(select count(*) from problems where kind = 'openmp') from omp_runtimes",
		"not-started,0,0,0");
}

TEST(an_unknown_layout_is_a_problem_and_never_a_guess)
{
	snapshot_of("omp_truth.clang-O2 tasks");
	output_of("python3 $SOURCE/tests/support/disguise_libomp.py snap.core");
	assert_query("snap.core", "select status, (select count(*) from tasks) from omp_runtimes",
		     "unknown-layout,0");
	assert_contains(run("panalyze snap.core 'select * from tasks'").err, "--ompd-library");
	assert_contains(query("snap.core --ompd-library $(dirname $(realpath $(clang "
			      "-print-file-name=libomp.so.5)))/libompd.so",
			      "select message from problems where kind = 'openmp'"),
			"needs the symbol ompd_state");
	assert_fails(run("panalyze snap.core --ompd-library $TARGETS/omp_tool.so"), 1,
		     "is not an OMPD library");
	assert_fails(run("panalyze snap.core --ompd-library absent.so"), 2, "No such file");
}

TEST(ids_differ_between_inputs)
{
	snapshot_of("omp_truth.gcc-O2 tasks");
	assert_query("snap.core snap.core",
		     "select count(*), count(distinct t.task), count(distinct t.region) from tasks "
		     "t join regions r using (snapshot, region)",
		     "32,32,4");
}

TEST(the_named_queries_draw_trees_and_logical_stacks)
{
	each_setup(setup) {
		struct target target = start_openmp(&setup, "", "omp_truth", "nested");

		capture(&target, "");
		finish(&target);
		assert_string_equal(
			output_of("panalyze snap.core -q region-tree --format csv | cut -d, -f2-4 "
				  "| tail -n +2 | sort"),
			"    parallel in inner_team,2,2\n    parallel in one_thread_regions,2,1\n  "
			"parallel in nested,1,4\ninitial,0,1");

		const char *worker =
			query("snap.core",
			      "select thread from omp_threads where level = 2 and thread_num = 1");
		const char *stack = output_of("panalyze snap.core -q logical-stack --param "
					      "thread=%s --format csv | cut -d, -f5",
					      worker);

		assert_contains(stack, "park\n");
		assert_contains(stack, "\nmain");
		assert_lacks(stack, "GOMP");
		assert_lacks(stack, "kmp");
		assert_lacks(stack, "start_thread");
		if (strstr(setup.suffix, "O0"))
			assert_contains(stack, "\ninner_team\nmember\n");
	}
	snapshot_of("omp_truth.clang-O2 tasks");
	assert_contains(output_of("panalyze snap.core -q task-tree --format csv | cut -d, -f2,3"),
			"\n  implicit 0 in tasks,suspended\n    task in task_member,suspended\n    "
			"  task in waiting_for_group,suspended\n");
}

TEST(a_great_many_tasks_are_followed_in_a_fork)
{
	static const char sql[] =
		"select state, count(*), (select count(address) from task_dependencies) from tasks "
		"where kind = 'explicit' group by 1";

	each_setup(setup) {
		struct target target = start_openmp(&setup, "", "omp_busy", "chain 20000");

		assert_contains(capture(&target, "--stacks-only"),
				"copy-on-write: its many OpenMP tasks");
		assert_query("snap.core", sql, "blocked,19999,19999\nqueued,1,19999");
		assert_contains(capture(&target, "--stacks-only --freeze"), "freeze");
		assert_query("snap.core", sql, "blocked,19999,19999\nqueued,1,19999");
		finish(&target);
	}
}

/* Each of these selects rows that no OpenMP program can have. */
static const char impossible[] =
	"select 'number', snapshot from omp_threads where thread_num not between 0 and team_size - "
	"1 or active_level > level "
	"union all select 'twins', snapshot from omp_threads where region group by region, "
	"thread_num having count(*) > 1 "
	"union all select 'size', r.snapshot from regions r left join regions p on p.region = "
	"r.parent "
	"  where r.level is not coalesce(p.level + 1, 0) or r.level > 2 or r.team_size > 4 or "
	"r.lost_threads "
	"  or r.active_level is not coalesce(p.active_level + (r.team_size > 1), 0) or r.function "
	"<> 'keep_busy' "
	"union all select 'current', o.snapshot from omp_threads o join tasks t using (task) "
	"  where state <> 'running' or t.thread <> o.thread or t.region <> o.region "
	"union all select 'running', snapshot from tasks where state = 'running' and task not in "
	"(select task from omp_threads where task) "
	"union all select 'unstarted', snapshot from tasks where state in ('queued', 'blocked') "
	"and (thread or kind = 'implicit') "
	"union all select 'parent', t.snapshot from tasks t join tasks p on p.task = t.parent join "
	"regions r on r.region = t.region "
	"  where p.state in ('queued', 'blocked') or p.region <> iif(t.kind = 'explicit', "
	"t.region, r.parent) "
	"union all select 'function', snapshot from tasks where function not in ('fibonacci', "
	"'pipeline', 'keep_busy') "
	"union all select 'edge', d.snapshot from task_dependencies d join tasks t using (task) "
	"join tasks p on p.task = depends_on "
	"  where t.state <> 'blocked' or t.function <> 'pipeline' or p.function <> 'pipeline' or "
	"t.parent <> p.parent "
	"union all select 'icv', snapshot from icvs where name = 'max-active-levels-var' and value "
	"<> 2 "
	"union all select 'owner', snapshot from waits where owner = thread "
	"union all select message, snapshot from findings";

TEST(a_busy_runtime_gives_no_impossible_row_and_no_finding)
{
	each_setup(setup) {
		struct target target = start_openmp(
			&setup, strstr(setup.suffix, "O2") ? "OMP_WAIT_POLICY=passive" : "",
			"omp_busy", "tasks");

		/* The five setups of Debian make 500 snapshots. */
		output_of("mkdir series; for i in $(seq %d); do pcap -p %d -o series/$i.core "
			  "--stacks-only && pcap -p %d -o series/$i.full || exit; done",
			  setup.version ? 10 : 50, target.pid, target.pid);
		finish(&target);
		assert_query("series", impossible, "");
		assert_query("series", "select count(*) > 0 from tasks where kind = 'explicit'",
			     "1");
		output_of("rm -r series");
	}
}

/* Pointers of the runtime's own structures, swapped for one another and for extremes. */
static void damage_structures(const char *path)
{
	struct snapshot *snapshot;

	assert_null(core_read(path, &snapshot));

	struct catalog catalog = { 0 };
	const struct space *space = snapshot_host_space(snapshot);
	struct program *program =
		program_create(&catalog, snapshot, snapshot_host(snapshot), space);
	struct openmp *openmp = openmp_find(program);
	AUTO_ARRAY range_list reads = { 0 };
	AUTO_CLOSE fd = open(path, O_WRONLY);

	program->reads = &reads;
	openmp_read(openmp, snapshot_host(snapshot), OMP_TASK_LIMIT);
	program->reads = NULL;
	assert_true(reads.count > 100);
	for (uint64_t left = 1 + random_below(30); left && reads.items; left--) {
		struct range to = reads.items[random_below(reads.count)],
			     from = reads.items[random_below(reads.count)];
		uint64_t address = to.start + round_down(random_below(range_size(to)), 4);
		uint64_t values[] = { program_read_word(program, from.start).value,
				      from.start,
				      address,
				      UINT64_MAX,
				      random_below(70000),
				      0 };
		const struct extent *extent = range_find(&space->memory, address);

		if (extent && extent->source)
			assert_true(file_write_at(fd, &values[random_below(COUNT_OF(values))],
						  MIN(range_size(to), 8),
						  extent->offset + address - extent->range.start));
	}
	openmp_destroy(openmp);
	program_destroy(program);
	catalog_free(&catalog);
	snapshot_destroy(snapshot);
}

TEST(damaged_structures_end_every_walk)
{
	static const char *const programs[] = {
		"omp_truth.gcc-O2 tasks",    "omp_truth.clang-O2 tasks",  "omp_truth.gcc-O2 nested",
		"omp_truth.clang-O2 nested", "omp_hang.gcc-O2 criticals", "omp_hang.clang-O2 locks"
	};

	for (size_t i = 0; i < COUNT_OF(programs); i++) {
		struct target target = start("%s", programs[i]);

		capture(&target, "--stacks-only");
		finish(&target);
		for (long round = 0; round < strtol(getenv("ROUNDS") ?: "10", NULL, 10); round++) {
			output_of("cp snap.core damaged.core");
			damage_structures("damaged.core");
			output_of("timeout 20 panalyze damaged.core --sql \"$(cat "
				  "$SOURCE/queries/*-tree.sql) select * from regions; select * "
				  "from omp_threads; "
				  "select * from tasks; select * from task_dependencies; select * "
				  "from icvs; select * from waits; select * from findings\"");
		}
	}
}

TEST(a_core_from_gcore_gives_the_same_rows)
{
	each_setup(setup) {
		struct target target = start_openmp(&setup, "", "omp_truth", "tasks");

		output_of("$GDB -batch -nx -p %d -ex 'gcore gdb.core'", target.pid);
		finish(&target);
		assert_truth("gdb.core", target.said, NULL);
	}
}
