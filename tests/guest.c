/* Runs in a virtual machine, whose settings it may change. guest_results.c reads what it keeps. */
#include "tests/support/e_server.h"

#include "lib/base/text.h"

#include <signal.h>
#include <unistd.h>

#define YAMA " >/proc/sys/kernel/yama/ptrace_scope"

static bool runs_on(const char *prefix)
{
	skip_unless(!access("/kept", W_OK) && !access("/pcap/chosen", R_OK), "to be in a guest");
	return text_starts_with(output_of("uname -m"), prefix);
}

static void assert_deadlock(const char *inputs)
{
	assert_query(inputs, "select kind from findings", "deadlock");
	assert_query(
		inputs,
		"select kind, count(*), count(owner) from waits where kind in ('mutex', 'join') "
		"group by 1",
		"join,1,1\nmutex,2,2");
	assert_query(inputs, "select value from variables where name = 'amount' order by 1",
		     "12\n50");
	assert_query(inputs, "select distinct broken from frames", "");
}

TEST(a_deadlock_is_explained_by_every_route)
{
	runs_on("");

	struct target target = start("deadlock");

	capture(&target, "-o /kept/deadlock.zst");
	capture(&target, "--stacks-only -o /kept/stacks.zst");
	assert_deadlock("/kept/deadlock.zst");
	assert_deadlock("/kept/stacks.zst");
	assert_deadlock(text("--pid %d", target.pid));
	capture(&target, "");
	assert_query("snap.core",
		     "select syscall, thread_state, count(*) from threads group by 1, 2",
		     "futex,sleeping,3\nread,sleeping,1");
	assert_query("snap.core", "select message from problems", "");
	/* On 32-bit ARM, the guest's gdb does not show the arguments of the threads in a mutex. */
	assert_contains(
		output_of("gdb -batch -nx $TARGETS/deadlock snap.core -ex 'thread apply all bt'"),
		sizeof(long) == 8 ? "amount=50" : "announce (unused=0x0)");
	kill(target.pid, SIGSTOP);
	eventually("! grep -h ^State /proc/%d/task/*/status | grep -qv stopped", target.pid);
	assert_deadlock(text("--pid %d", target.pid));
	kill(target.pid, SIGCONT);
	finish(&target);
}

TEST(the_kernels_own_core_has_the_same_registers)
{
	runs_on("");

	struct target target = start("sh -c 'ulimit -c unlimited; exec deadlock'");
	const char *sql =
		"select tid, name, value, bytes from registers join threads using (thread) where "
		"thread_name is not 'announcer' and name not in ('tpidruro') and tid in "
		"(select pid + 1 from snapshots) order by 1, 2";

	capture(&target, "");
	kill_for_core(&target, SIGQUIT);
	assert_string_equal(query("snap.core", sql), query("core", sql));
	assert_true(strlen(query("core", sql)) > 1000);
	assert_query("core", "select count(owner) from waits where kind = 'mutex'", "2");
}

TEST(each_wait_has_its_kind_and_no_wrong_owner)
{
	snapshot_of("waits");
	/* Without its symbols, the C library does not always say which function a thread is in. */
	assert_query("snap.core",
		     "select t.thread_name, kind, object, coalesce(o.thread_name, owner_name) from "
		     "waits w join threads t "
		     "using (thread) left join threads o on o.thread = owner where t.thread_name "
		     "like '%mutex' "
		     "and not timed or t.thread_name in ('barrier', 'joiner', 'parent') order by 1",
		     "barrier,barrier,gate,\nheap_mutex,mutex,,holder\njoiner,join,,holder\n"
		     "mutex,mutex,plain,holder\nparent,child,,helper\npriority_mutex,mutex,"
		     "priority,holder\n"
		     "robust_mutex,mutex,robust,holder");
	assert_query(
		"snap.core",
		"select kind from waits join threads using (thread) where thread_name like 'pipe%'",
		"pipe\npipe");
	assert_query(
		"snap.core",
		"select distinct thread_name from waits join threads on threads.thread = owner",
		"holder");
}

TEST(registers_are_those_of_the_thread)
{
	bool is_arm = runs_on("arm");

	snapshot_of("hazard 1 registers");
	assert_query("snap.core",
		     text("select value from registers where thread = 1 and name = '%s5'",
			  is_arm ? "r" : "x"),
		     "0x69");
	assert_contains(query("snap.core", "select bytes, value from registers where thread = 1 "
					   "and name in ('d7', 'v7')"),
			"2222222222222222");
	assert_query("snap.core", "select thread_state, syscall from threads where thread = 1",
		     "running,");
	assert_contains(query("snap.core", "select message from problems"), "only on x86-64");
	output_of("xz -1 <snap.core >/kept/registers.xz");
}

TEST(scalable_vectors_and_signed_return_addresses_are_read)
{
	snapshot_of("scalable");
	assert_query("snap.core",
		     "select name, coalesce(bytes, value) from registers where thread = 2 and name "
		     "in ('z3', 'p2', 'vg') order by 1",
		     "p2,55555555\nvg,0400000000000000\nz3,"
		     "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f");
	assert_query("snap.core", "select function from frames where thread = 2 and depth < 2",
		     "spin\nstart_spinning");
	assert_query("snap.core", "select eval('own', thread) from threads", "7\n8");
	output_of("xz -1 <snap.core >/kept/scalable.xz");
}

TEST(a_32_bit_process_is_captured_by_a_64_bit_pcap)
{
	snapshot_of("deadlock32");
	assert_query("snap.core", "select arch from snapshots", "arm");
	assert_deadlock("snap.core");
}

TEST(a_signal_during_the_stop_interrupts_a_wait_once)
{
	struct target target = start("hazard 1 interruptions");
	char line[32];

	for (int i = 0; i < 3; i++) {
		capture(&target, "");
		output_of("DURING_STOP='kill -USR1 %d' " INTERFERE "pcap -p %d -o snap.core",
			  target.pid, target.pid);
		assert_string_equal(fgets(line, sizeof(line), target.from), "interrupted\n");
	}
	finish(&target);
}

TEST(a_wrapped_crash_is_kept)
{
	runs_on("");
	assert_fails(run("pcap -o /kept/crash.zst -- failing sleepers=2 crash-in-thread"),
		     128 + SIGSEGV, "wrote");
}

TEST(a_wrapped_wait_outlasts_ignored_signals_beside_a_handler)
{
	output_of("pcap -o c.core -- failing handler=count:%d epoll", SIGUSR1);
}

TEST(mpi_abort_has_its_breakpoint)
{
	assert_fails(run("pcap -o c.core -- aborting"), 128 + SIGKILL, "wrote c");
	assert_query("c*.core", "select reason, exit_code, function from snapshots, lanes",
		     "exit,7,PMPI_Abort");
}

TEST(a_file_too_large_to_map_is_refused)
{
	snapshot_of("deadlock");
	output_of("panalyze snap.core --db large.db && truncate -s +4G large.db snap.core");
	assert_deadlock("snap.core");
	assert_fails(run("panalyze large.db"), 1, "Cannot allocate memory");
}

TEST(a_chip_is_read_through_its_node)
{
	runs_on("");
	need_recordings();
	output_of("printf 'NUM_CHIPS 1\\nCHIP E16G301\\nCHIP_ROW 32\\nCHIP_COL 8\\nNUM_EXT_MEMS "
		  "1\\nEMEM ext-DRAM\\n"
		  "EMEM_BASE_ADDRESS 0x8e000000\\nEMEM_EPI_BASE 0x8e000000\\nEMEM_SIZE "
		  "0x02000000\\n' >board.hdf");

	struct target board = start("epiphany_host " CHIP_DATA "image mesh0");

	output_of(
		"pcap --epiphany ./mesh0 --hdf board.hdf -o /kept/chip.zst --device-exe " CHIP_DATA
		"program/primes-O0.elf --device-exe " CHIP_DATA "program/primes-O2.elf");
	assert_query("/kept/chip.zst",
		     "select count(*), count(program), eval('stop_at', 1) from epiphany_cores",
		     "16,13,211");
	finish(&board);
}

TEST(yama_is_named_and_the_wrapper_gets_past_level_1)
{
	runs_on("");
	output_of("chmod 777 .; echo 1" YAMA);

	struct target target = start(AS_NOBODY "sh -c 'echo ready; exec sleep 1000'");
	struct outcome refused = run(AS_NOBODY "pcap -p %d -o snap.core", target.pid);
	struct outcome as_root = run("pcap -p %d -o root.core", target.pid);
	struct outcome wrapped = run(AS_NOBODY "pcap -o c.core -- failing crash");

	output_of("echo 2" YAMA);

	struct outcome forbidden = run(AS_NOBODY "pcap -o d.core -- failing");

	output_of("echo 0" YAMA);
	assert_fails(refused, 1, "kernel.yama.ptrace_scope is 1");
	assert_int_equal(as_root.status, 0);
	assert_fails(wrapped, 128 + SIGSEGV, "wrote c.core");
	assert_contains(forbidden.err, "kernel.yama.ptrace_scope is 2");
	discard(&target);
}

TEST(a_cgroup_without_room_for_a_copy_is_never_overrun)
{
	runs_on("");
	output_of("mkdir $CGROUP/tight && echo 300M >$CGROUP/tight/memory.max");

	struct target target =
		start("sh -c 'echo $$ >$CGROUP/tight/cgroup.procs && exec hazard 260 counters'");

	capture(&target, "");
	assert_lacks(query("snap.core", "select method from snapshots"), "copy-on-write");
	output_of("echo 1G >$CGROUP/tight/memory.max");
	assert_lacks(capture(&target, ""), "no room");
	finish(&target);
	assert_contains(output_of("cat $CGROUP/tight/memory.events"), "max 0\noom 0\n");
}
