/* What a snapshot holds, and how pcap behaves as a command. */
#include "tests/support/harness.h"

#include <unistd.h>

#define SECRET "zyxwvutsrqponmlkjihgfedcba"

static void need_root(void)
{
	skip_unless(!geteuid(), "root, to act as another user");
}

/* Copies what is needed to where a user without privilege can reach it. */
static void lend_to_nobody(const char *program)
{
	need_root();
	output_of("mkdir -m 777 open && cp $PROGRAMS/pcap $TARGETS/interfere.so $TARGETS/%s open",
		  program);
}

TEST(the_process_is_described)
{
	struct target target = start(
		"env -i OMPI_COMM_WORLD_RANK=7 SLURM_PROCID=1 A=b=c $TARGETS/hazard 1 idle 9>>log");

	capture(&target, "");
	assert_query("snap.core",
		     "select pid, ppid, rank, command, executable, arch, reason, complete, host "
		     "from snapshots",
		     text("%d,%d,7,%s/hazard 1 idle,%s/hazard,x86_64,requested,1,%s", target.pid,
			  getpid(), getenv("TARGETS"), getenv("TARGETS"), output_of("uname -n")));
	assert_query("snap.core",
		     "select method, pause_ms > 0, abs(julianday(taken_at) - julianday()) < 0.01 "
		     "from snapshots",
		     "freeze: the stop is short,1,1");
	assert_query("snap.core", "select name, value from environment",
		     "OMPI_COMM_WORLD_RANK,7\nSLURM_PROCID,1\nA,b=c");
	assert_query("snap.core", "select path, mode, position from open_files where fd = 9",
		     text("%s,w,0", output_of("realpath log")));
	assert_query("snap.core", "select fd from open_files",
		     output_of("ls /proc/%d/fd | sort -n", target.pid));
	assert_query("snap.core", "select tid from threads order by 1",
		     output_of("ls /proc/%d/task | sort -n", target.pid));
	assert_query("snap.core",
		     "select thread_name, thread_state, syscall, wchan is not null from threads "
		     "where thread = 1",
		     "hazard,sleeping,read,1");
	assert_query("snap.core",
		     "select printf('%08x-%08x %s', start, end, permissions) from mappings",
		     output_of("cut -d' ' -f1,2 /proc/%d/maps", target.pid));
	assert_query("snap.core", "select build_id, status from modules where path like '%/hazard'",
		     output_of("eu-readelf -n $TARGETS/hazard | sed -n 's/.*Build ID: "
			       "\\(.*\\)/\\1,ok/p'"));
	assert_query("snap.core", "select device, device_kind from devices", "1,cpu");
	assert_query("snap.core", "select count(*) from problems", "0");
	finish(&target);
}

TEST(registers_are_those_of_the_thread)
{
	snapshot_of("hazard 1 registers");
	assert_query("snap.core",
		     "select name, value from registers where thread = 1 and name in ('rax', "
		     "'rdi', 'r14') order by 2",
		     "rax,0x64\nrdi,0x69\nr14,0x70");
	assert_query("snap.core",
		     "select bytes, value from registers where thread = 1 and name = 'ymm7'",
		     "1111111111111111222222222222222233333333333333334444444444444444,");
	assert_query(
		"snap.core",
		"select thread_state, syscall, simd_width, exec_mask from threads where thread = 1",
		"running,,1,0x1");
	assert_query("snap.core", "select lane, active, function from lanes where thread = 1",
		     "0,1,watch_registers");
}

TEST(all_memory_is_from_one_moment)
{
	static const char *const ways[] = { "", "--freeze", "-o snap.zst" };
	struct target target = start("hazard 260 counters");

	for (size_t i = 0; i < COUNT_OF(ways); i++) {
		const char *file = strstr(ways[i], "zst") ? "snap.zst" : "snap.core";

		capture(&target, ways[i]);
		assert_query(file,
			     "with n(i) as (values (0), (1), (2), (3), (4), (5), (6)),"
			     " c(v) as (select eval('*counters[' || i || ']') from n)"
			     " select count(v), min(v) > 1, max(v) - min(v) <= 1 from c",
			     "7,1,1");
		assert_query(file,
			     "select eval('*(long *)shared') = eval('*counters[5]'), "
			     "eval('heap[511 * 1000]')",
			     "1,1533000");
	}
	finish(&target);
}

TEST(the_fork_leaves_no_trace_on_the_stack)
{
	struct target target = start("env PMI_RANK=0 hazard 260 idle");
	const char *stack =
		"select hex(read_bytes(end - 131072, 131072)) from mappings where path = '[stack]'";

	capture(&target, "--freeze -o before.core");
	capture(&target, "");
	capture(&target, "--freeze -o after.core");
	assert_int_equal(strlen(query("before.core", stack)), 2 * 131072);
	assert_true(!strcmp(query("before.core", stack), query("snap.core", stack)));
	assert_true(!strcmp(query("before.core", stack), query("after.core", stack)));
	finish(&target);
}

TEST(memory_marked_dontdump_is_left_out)
{
	snapshot_of("hazard 1 secret");
	assert_int_equal(run("grep -c " SECRET " snap.core").status, 1);
	assert_query("snap.core",
		     "select omitted, captured_bytes, read_u8(start) from mappings where start = "
		     "eval('(unsigned long)secret')",
		     "MADV_DONTDUMP,0,");
	assert_contains(run("$GDB -batch -nx $TARGETS/hazard snap.core -ex 'p *secret'").err,
			"Cannot access memory");
}

TEST(memory_marked_dontdump_at_the_last_moment_is_left_out)
{
	struct target target = start("env PMI_RANK=0 hazard 260 late-secret");

	capture(&target, "");
	assert_query("snap.core", "select eval('secret')", SECRET);
	output_of("BEFORE_STOP='kill -USR1 %d; until [ -e hidden ]; do sleep 0.01; done' " INTERFERE
		  "pcap -p %d -o snap.core",
		  target.pid, target.pid);
	assert_int_equal(run("grep -c " SECRET " snap.core").status, 1);
	assert_query("snap.core", "select eval('heap[511]'), complete from snapshots", "1533,1");
	finish(&target);
}

TEST(the_coredump_filter_is_honoured)
{
	struct target target = start("hazard 1 counters");

	output_of("echo 0x31 >/proc/%d/coredump_filter", target.pid);
	capture(&target, "");
	assert_query(
		"snap.core",
		"select omitted, read_u8(start) from mappings where start = eval('counters[3]')",
		"coredump_filter,");
	finish(&target);
}

TEST(untouched_memory_costs_nothing_and_reads_as_zero)
{
	struct target target = start("hazard 1 terabyte");
	const char *tables = output_of("grep VmPTE /proc/%d/status", target.pid);

	capture(&target, "");
	assert_string_equal(output_of("grep VmPTE /proc/%d/status", target.pid), tables);
	assert_true(number_from("stat -c %%s snap.core") < 4000000);
	assert_query("snap.core",
		     "select eval('sparse[0]'), eval('sparse[1l << 39]'), eval('sparse[(1l << 40) "
		     "- 1]'), eval('sparse[1 << 30]')",
		     "1,2,3,0");
	assert_contains(output_of("$GDB -batch -nx $TARGETS/hazard snap.core -ex 'p sparse[1l << "
				  "39] + sparse[1 << 30] + 40'"),
			"= 42");
	finish(&target);
}

TEST(more_than_65535_segments_work_on_old_kernels_too)
{
	struct target target = start("hazard 1 scattered");

	output_of("OLD_KERNEL=1 " INTERFERE "pcap -p %d -o old.core", target.pid);
	capture(&target, "");
	assert_true(number_from("eu-readelf -l snap.core | grep -c LOAD") > 80000);
	assert_string_equal(output_of("ls -A"), "old.core\nsnap.core");
	assert_query("snap.core old.core",
		     "select eval('sparse[39999l * 32 * 4096]', thread), eval('sparse[4096]', "
		     "thread) from threads group by snapshot",
		     "99,0\n99,0");
	assert_contains(output_of("$GDB -batch -nx $TARGETS/hazard snap.core -ex 'p sparse[39999l "
				  "* 32 * 4096] + 0'"),
			"= 99");
	finish(&target);
}

TEST(shared_memory_is_not_allocated_by_reading_it)
{
	lend_to_nobody("hazard");

	struct target target = start(AS_NOBODY "open/hazard 1 sparse-shared");
	const char *sql = "select eval('shared[0]'), eval('shared[512 << 20]'), "
			  "eval('shared[4096]'), count(*) from problems";

	capture(&target, "");
	assert_query("snap.core", sql, "1,2,0,0");
	output_of(AS_NOBODY "open/pcap -p %d -o open/own.core", target.pid);
	assert_query("open/own.core", sql, "1,2,,1");
	finish(&target);
}

TEST(unreadable_pages_are_not_shown_as_zeros)
{
	struct target target = start("hazard 1 past-the-end");
	const char *sql = "select read_u8(start), read_u8(start + 4096), omitted from mappings "
			  "where path like '%short.bin'";

	capture(&target, "");
	capture(&target, "-o snap.xz");
	assert_query("snap.core", sql, "7,,unreadable");
	assert_query("snap.xz", sql, "7,,unreadable");
	finish(&target);
}

TEST(a_32_bit_process_is_captured)
{
	output_of("cc -m32 -g -nostdlib -static -o tiny $SOURCE/tests/targets/freestanding.c");
	skip_unless(!run("./tiny </dev/null").status, "a kernel that runs 32-bit programs");
	snapshot_of("./tiny");
	assert_query("snap.core", "select arch, eval('answer', 1, 1) from snapshots", "i386,42");
	assert_query("snap.core", "select function from frames",
		     "system_call\nwait_for_input\nbegin");
	assert_contains(output_of("$GDB -batch -nx tiny snap.core -ex bt"),
			"wait_for_input (answer=42)");
}

TEST(files_are_private_and_named_by_the_pattern)
{
	struct target target = start("env PMI_RANK=3 hazard 1 idle");

	output_of("umask 0; echo old >snap.core; chmod 666 snap.core; pcap -p %d -o snap.core; "
		  "pcap -p %d",
		  target.pid, target.pid);
	assert_string_equal(output_of("stat -c %%a snap.core pcap.%d.core", target.pid),
			    "600\n600");
	capture(&target, "-o '%h-%p-%r-100%%-%t'");
	output_of("ls %s-%d-3-100%%-2???????T??????Z", output_of("uname -n"), target.pid);
	output_of("pcap -p %d -o - | cat >piped.core; pcap -p %d -o /dev/null; test -c /dev/null",
		  target.pid, target.pid);
	assert_query("piped.core", "select complete, eval('heap[511]') from snapshots", "1,1533");
	finish(&target);
}

TEST(a_slow_pipe_does_not_hold_the_target)
{
	struct target target = start("hazard 4 idle");
	const char *once_output_flows = text(
		"{ head -c 1 >/dev/null; ! grep -qs '^TracerPid:.[1-9]' /proc/%d/task/*/status; }",
		target.pid);

	output_of("pcap -p %d -o - | %s", target.pid, once_output_flows);
	output_of("panalyze -p %d 'select * from symbols, frames' | %s", target.pid,
		  once_output_flows);
	finish(&target);
}

TEST(a_failed_capture_leaves_the_earlier_file)
{
	struct target target = start("hazard 4 idle");

	output_of("echo earlier >snap.core");
	assert_fails(run("DISK_FULL=1 " INTERFERE "pcap -p %d -o snap.core", target.pid), 1,
		     "free some space");
	assert_fails(
		run("DISK_FULL=1 OLD_KERNEL=1 " INTERFERE "pcap -p %d -o snap.core", target.pid), 1,
		"No space left");
	assert_fails(run("ulimit -f 100; pcap -p %d -o snap.core", target.pid), 1, "ulimit -f");
	assert_int_equal(run("DURING_STOP='kill $PCAP; sleep 1' OLD_KERNEL=1 " INTERFERE
			     "pcap -p %d -o snap.core",
			     target.pid)
				 .status,
			 128 + 15);
	assert_fails(run("pcap -p %d -o nowhere/snap.core", target.pid), 1,
		     "nowhere: No such file");
	assert_fails(run("pcap -p %d -o .", target.pid), 1, "is a directory");
	assert_string_equal(output_of("ls -A; cat snap.core"), "snap.core\nearlier");
	finish(&target);
}

TEST(a_file_system_in_memory_is_not_filled)
{
	skip_unless(!run("stat -f -c %%T /dev/shm | grep tmpfs").status, "/dev/shm");

	struct target target = start("hazard 20 idle");

	assert_fails(run("echo 'MemAvailable: 30000 kB' >fake; FAKE=meminfo " INTERFERE
			 "pcap -p %d -o /dev/shm/pcap-test.core",
			 target.pid),
		     1, "write it to a disk");
	finish(&target);
}

TEST(progress_shows_on_a_terminal_only)
{
	need_program("script");

	struct target target = start("hazard 4 idle");
	const char *slow =
		text("DURING_STOP=\"sleep 0.5\" " INTERFERE "pcap -p %d -o snap.core", target.pid);

	assert_contains(output_of("script -qec '%s' /dev/null", slow), "copied 4 of 4 MiB");
	assert_lacks(output_of("%s 2>&1", slow), "copied");
	assert_contains(run("script -qec 'pcap -p %d -o -' /dev/null", target.pid).out,
			"will not write a core to a terminal");
	finish(&target);
}

TEST(refusals_name_cause_and_cure)
{
	struct target target = start("hazard 1 idle");
	struct target debugger =
		start("$GDB -batch -nx -p %d -ex 'shell echo ready; cat'", target.pid);

	assert_fails(run("pcap -p %d", target.pid), 1,
		     text("already traced by gdb (pid %d)", debugger.pid));
	discard(&debugger);
	discard(&target);
	assert_fails(run("pcap -p %d", target.pid), 1, "no such process");
	assert_fails(run("panalyze -p %d", target.pid), 1, "no such process");
	assert_fails(run("exec pcap -p $$"), 1, "this program itself");
	assert_string_equal(output_of("ls -A"), "");
}

TEST(refusals_of_permission_name_cause_and_cure)
{
	lend_to_nobody("hazard");

	struct target others = start("hazard 1 idle");

	assert_fails(run("cd open; " AS_NOBODY "./pcap -p %d", others.pid), 1,
		     "belongs to another user (root, uid 0)");
	finish(&others);

	/* A program that its user cannot read is not dumpable, which gives the same error as Yama.
	 */
	output_of("chmod 711 open/hazard");

	struct target own = start(AS_NOBODY "sh -c 'exec open/hazard 1 idle'");
	const char *with_yama = text("cd open; " AS_NOBODY
				     "env FAKE=ptrace_scope LD_PRELOAD=./interfere.so ./pcap -p %d",
				     own.pid);

	assert_fails(run("echo 0 >open/fake; %s", with_yama), 1, "not dumpable");
	assert_fails(run("echo 1 >open/fake; %s", with_yama), 1,
		     "sysctl kernel.yama.ptrace_scope=0");
	assert_fails(run("echo 3 >open/fake; %s", with_yama), 1, "until the next boot");
	discard(&own);
}

TEST(wrong_usage_has_status_2)
{
	static const char *const commands[] = {
		"pcap",
		"pcap 123",
		"pcap -p x",
		"pcap -p -1",
		"pcap -p 0",
		"pcap -p 99999999999",
		"pcap -p 1 -p 2",
		"pcap --what",
		"pcap -p 1 -o %z",
		"pcap -p 1 -o ''",
		"pcap -p 1 -o x.gz",
		"panalyze",
		"panalyze 'select 1'",
		"panalyze x --format xml",
		"panalyze x -q nothing",
		"panalyze x -q stacks 'select 1'",
		"panalyze x --param y",
		"panalyze x --sysroot /nowhere",
	};

	for (size_t i = 0; i < COUNT_OF(commands); i++)
		assert_fails(run("%s", commands[i]), 2, "--help");
	assert_contains(output_of("pcap --help"), "--freeze");
	assert_contains(output_of("panalyze --help"), "backtrace");
}
