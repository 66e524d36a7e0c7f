/* Stacks, against what the target itself says of them. */
#include "tests/support/harness.h"

#define STACKS "$SOURCE/tests/targets/stacks.cc"
#define OWN_FRAMES "from frames where file like '%/stacks.cc' and function not in ('rest')"

static void check_stacks(const char *inputs, const char *said)
{
	assert_string_equal(text("%s\n", query(inputs, "select function, line " OWN_FRAMES
						       " and thread = 2 order by depth desc")),
			    said);
	assert_query(inputs,
		     "select function from frames where thread = 2 and inlined and file like "
		     "'%/stacks.cc'",
		     "inner\nmiddle");
	assert_query(inputs,
		     "select coalesce(function, hex64(pc)), found_by from frames where thread = 3 "
		     "and depth > 1 limit 4",
		     "on_signal,unwind-table\n<signal handler "
		     "called>,unwind-table\n0x0,signal-context\ncall_nowhere,call");
	assert_query(inputs, "select function " OWN_FRAMES " and thread = 1",
		     "recurse\nrecurse\nrecurse\nmain");
	assert_query(inputs,
		     "select function like 'main%::operator()' " OWN_FRAMES " and thread = 4", "1");
	assert_query(inputs, "select count(*) from problems", "0");
}

static void check_build(const char *compiler, const char *flags)
{
	need_program(compiler);
	output_of("%s -g -pthread %s -o stacks " STACKS, compiler, flags);
	check_stacks("snap.core", snapshot_of("./stacks"));
}

#define BUILT(name, compiler, flags)                                                               \
	TEST(name)                                                                                 \
	{                                                                                          \
		check_build(compiler, flags);                                                      \
	}

BUILT(gcc_unoptimized, "g++", "-O0")
BUILT(gcc_optimized, "g++", "-O2")
BUILT(gcc_whole_program, "g++", "-O2 -flto -ffunction-sections -Wl,--gc-sections")
BUILT(gcc_static, "g++", "-O2 -static")
BUILT(gcc_debug_frame_only, "g++", "-O2 -no-pie -fno-exceptions -fno-asynchronous-unwind-tables")
BUILT(gcc_split_dwarf_4, "g++", "-O2 -gdwarf-4 -gsplit-dwarf")
BUILT(gcc_split_dwarf_5, "g++", "-O2 -gdwarf-5 -gsplit-dwarf")
BUILT(gcc_zlib_sections, "g++", "-O2 -gz=zlib")
BUILT(gcc_old_zlib_sections, "g++", "-O2 -gz=zlib-gnu")
BUILT(clang_unoptimized, "clang++", "-O0")
BUILT(clang_optimized, "clang++", "-O2")

TEST(clang_split_dwarf)
{
	need_program("clang++");
	output_of("clang++ -g -O2 -gsplit-dwarf -c " STACKS
		  " && clang++ -pthread -o stacks stacks.o");
	check_stacks("snap.core", snapshot_of("./stacks"));
}

TEST(live_and_partial_snapshots_give_the_same_frames)
{
	output_of("g++ -g -O2 -pthread -o stacks " STACKS);

	struct target target = start("./stacks");

	check_stacks(text("--pid %d", target.pid), target.said);
	assert_string_equal(output_of("ls -A"), "stacks");
	capture(&target, "");
	capture(&target, "--stacks-only -o small.core");
	assert_query("small.core", "select * from frames where thread < 4",
		     query("snap.core", "select * from frames where thread < 4"));
	assert_query(
		"small.core", "select * from variables where thread = 1 and name = 'levels'",
		query("snap.core", "select * from variables where thread = 1 and name = 'levels'"));
	finish(&target);
}

TEST(names_come_from_symbols_when_there_is_no_debug_info)
{
	output_of("g++ -O1 -pthread -o stacks " STACKS);
	snapshot_of("./stacks");
	assert_query("snap.core",
		     "select function, line from frames where thread = 2 and module like "
		     "'%/stacks' limit 3",
		     "rest,\nphysics::Grid<double>::relax,\n(anonymous namespace)::hidden,");
	assert_query(
		"snap.core",
		"select signature, kind, symbol(address + 1) from symbols where name like '%relax'",
		"physics::Grid<double>::relax(double),function,physics::Grid<double>::relax+0x1");
	assert_query("snap.core", "select advice from problems",
		     "\"build with -g, or give its debug file with --debug-dir\"");
	output_of("strip stacks");
	assert_query("snap.core",
		     "select count(*), count(function) from frames where thread = 1 and module "
		     "like '%/stacks'",
		     "6,0");
}

TEST(deep_recursion_is_unwound_whole)
{
	output_of("g++ -g -O1 -pthread -o stacks " STACKS);
	snapshot_of("./stacks 100000");
	assert_query("snap.core", "select count(*) from frames where function = 'recurse'",
		     "100000");
	assert_contains(output_of("panalyze snap.core"), "(99999 times)");
	assert_contains(output_of("panalyze snap.core -q tree"), "(99999 times)");
	assert_contains(output_of("panalyze snap.core --dot -"), "(99999 times)");
	assert_contains(output_of("panalyze snap.core -q threads"), "rest");
	assert_query("snap.core",
		     "select count(*) from frames a join frames b on b.thread = a.thread and "
		     "b.depth = a.depth + 1"
		     " where a.function = 'recurse' and b.function = 'recurse'",
		     "99999");
}

TEST(the_unmarked_signal_stub_of_musl_is_recognised)
{
	need_program("musl-gcc");
	output_of(
		"musl-gcc -D_GNU_SOURCE -g -O1 -static -o handler $SOURCE/tests/targets/handler.c");

	struct target target = start("./handler");

	eventually("panalyze -p %d 'select function from lanes' | grep on_fault", target.pid);
	capture(&target, "");
	assert_query("snap.core", "select function from frames limit 4",
		     "on_fault\n<signal handler called>\ninterrupted\nmain");
	assert_query("snap.core", "select eval('own', 1), count(*) < 10 from frames", "20,1");
	discard(&target);
}

TEST(assembly_without_an_unwind_table_is_followed_to_its_return)
{
	output_of("cc -D_GNU_SOURCE -g -O0 -o bare $SOURCE/tests/targets/bare_kernel.c");

	struct target target = start("./bare");

	eventually("pcap -p %d -o snap.core && panalyze snap.core 'select function from lanes' | "
		   "grep -x kernel",
		   target.pid);
	discard(&target);
	assert_query("snap.core",
		     "select function, found_by, eval('order', 1, depth) from frames limit 3",
		     "kernel,registers,\nmultiply,epilogue,1500\nmain,unwind-table,");
}

TEST(a_missing_unwind_table_is_admitted)
{
	output_of("cc -D_GNU_SOURCE -O0 -fno-asynchronous-unwind-tables -pthread -o deadlock "
		  "$SOURCE/tests/targets/deadlock.c");
	snapshot_of("./deadlock");
	assert_query("snap.core",
		     "select found_by from frames where thread = 2 and function in ('transfer', "
		     "'teller') order by depth",
		     "unwind-table\nframe-pointer");
	assert_contains(query("snap.core", "select message from problems where thread = 2"),
			"can skip a caller");
}

TEST(threads_are_grouped_by_stack_across_processes)
{
	static const int ranks[] = { 0, 1, 2, 3, 7 };

	output_of("mkdir job && echo notes >job/README");
	for (size_t i = 0; i < COUNT_OF(ranks); i++) {
		struct target target = start("env PMIX_RANK=%d deadlock", ranks[i]);

		capture(&target, "-o job/%r.core");
		finish(&target);
	}
	assert_query("job",
		     "select threads, lanes, ranks from stacks where text like '%transfer "
		     "at%teller at%'",
		     "10,10,\"0-3,7\"");
	assert_query("job",
		     "select count(*), count(distinct thread), count(distinct snapshot) from "
		     "stack_members join threads using (snapshot, thread)",
		     "20,20,5");
	assert_query("job", "select group_concat(device, '') from devices", "12345");
}
