/* The target comes to no harm. */
#include "tests/support/harness.h"

#include <signal.h>
#include <unistd.h>

/* Enough that the default is copy-on-write, since a rank is never copied ahead. */
#define LARGE "env PMI_RANK=0 hazard 260 "
#define SMALL "hazard 1 "
#define FORKED "copy-on-write"

/* In a container, the default may rightly be to freeze. */
static void need_fork(void)
{
	static const char *method;

	if (!method) {
		struct target target = start(LARGE "idle");

		method = capture(&target, "");
		finish(&target);
	}
	skip_unless(!strstr(method, "seccomp") && !strstr(method, "room") &&
			    !strstr(method, "older") && !strstr(method, "cgroup"),
		    text("a machine that allows the fork (%s)", method));
	assert_contains(method, FORKED);
}

static void survives(const char *scenario, const char *method, int times)
{
	struct target target = start("%s", scenario);

	for (int i = 0; i < times; i++)
		assert_contains(capture(&target, ""), method);
	finish(&target);
}

static void survives_both_methods(const char *scenario, int times)
{
	survives(text(SMALL "%s", scenario), "freeze", times * 10);
	need_fork();
	survives(text(LARGE "%s", scenario), FORKED, times);
}

TEST(registers_and_red_zone_are_intact)
{
	survives_both_methods("registers", 3);
}

TEST(no_wait_is_interrupted)
{
	survives_both_methods("waits", 2);
}

TEST(no_signal_is_lost_or_added)
{
	survives(SMALL "signals", "freeze", 100);
	survives(LARGE "signals", "", 6);
}

TEST(restartable_sequences_lose_no_update)
{
	survives_both_methods("rseq", 8);
}

TEST(pages_shared_with_a_child_are_not_duplicated)
{
	survives("hazard 64 forked", "freeze", 1);
	survives_both_methods("forked", 1);
}

TEST(file_locks_are_kept)
{
	survives_both_methods("file-lock", 1);
}

TEST(a_coroutine_cut_from_the_main_stack_keeps_its_neighbour)
{
	survives_both_methods("carved-coroutine", 2);
}

TEST(threads_may_start_and_end_meanwhile)
{
	survives(SMALL "churn", "freeze", 100);
	survives(LARGE "churn", "", 3);
}

TEST(the_main_thread_may_have_ended)
{
	survives(SMALL "no-main-thread", "freeze", 1);
	assert_query("snap.core", "select count(*) from frames where function = 'control'", "1");
}

TEST(a_real_signal_still_interrupts)
{
	need_fork();

	struct target target = start(LARGE "interruptions");
	char line[32];

	for (int i = 0; i < 3; i++) {
		assert_contains(capture(&target, ""), FORKED);
		output_of("DURING_STOP='kill -USR1 %d' " INTERFERE "pcap -p %d -o snap.core",
			  target.pid, target.pid);
		assert_string_equal(fgets(line, sizeof(line), target.from), "interrupted\n");
	}
	finish(&target);
}

TEST(a_thread_in_restart_syscall_is_not_borrowed)
{
	need_fork();

	struct target target = start(LARGE "sleeper");

	assert_contains(capture(&target, ""), FORKED);
	eventually("grep -q '^219 ' /proc/%d/syscall", target.pid);
	assert_string_equal(capture(&target, ""), "freeze: no thread is safe to borrow");
	finish(&target);
}

TEST(a_stack_in_the_heap_is_not_borrowed)
{
	need_fork();
	survives(LARGE "heap-coroutine", "freeze: no thread is safe to borrow", 1);
}

TEST(a_go_program_survives)
{
	need_program("go");
	output_of("GOCACHE=$TARGETS/go-cache go build -o goroutines "
		  "$SOURCE/tests/targets/goroutines.go");
	survives("./goroutines", "", 4);
}

static void freezes(const char *scenario, const char *reason)
{
	need_fork();

	struct target target = start(LARGE "%s", scenario);

	skip_unless(!strstr(target.said, "unavailable"),
		    text("the kernel to allow '%s'", scenario));
	assert_string_equal(capture(&target, ""), text("freeze: %s", reason));
	finish(&target);
}

#define FREEZES(name, scenario, reason)                                                            \
	TEST(name)                                                                                 \
	{                                                                                          \
		freezes(scenario, reason);                                                         \
	}

FREEZES(huge_pages_freeze, "huge-pages", "it uses transparent huge pages")
FREEZES(hugetlb_freezes, "hugetlb", "it uses hugetlb pages")
FREEZES(locked_memory_freezes, "locked", "it has locked or pinned memory")
FREEZES(pinned_memory_freezes, "pinned", "it has locked or pinned memory")
FREEZES(a_subreaper_freezes, "subreaper", "it is a subreaper, and would inherit the copy")
FREEZES(seccomp_freezes, "seccomp", "it runs under seccomp")
FREEZES(syscall_dispatch_freezes, "dispatch", "it intercepts its own system calls")
FREEZES(a_pending_namespace_freezes, "new-namespace",
	"its next child would be pid 1 of a new namespace")

TEST(userfaultfd_freezes_and_its_pages_are_not_touched)
{
	freezes("userfaultfd", "it uses userfaultfd");
	assert_query("snap.core", "select eval('*unsupplied') is null", "1");
}

TEST(pid_1_freezes)
{
	skip_unless(!run("unshare -pf --mount-proc true").status, "pid namespaces");

	struct target launcher = start("unshare -pf --mount-proc " LARGE "idle");
	struct target inner = { (pid_t)number_from("cat /proc/%d/task/*/children", launcher.pid) };

	assert_contains(capture(&inner, ""), "freeze: it is pid 1");
	assert_query("snap.core", "select tid, inner_tid from threads limit 1",
		     text("%d,1", inner.pid));
	finish(&launcher);
}

/* The machine's settings are not ours to change, so pcap is shown stand-ins for them. */
TEST(the_limits_of_the_machine_are_heeded)
{
	static const char *const cases[][3] = {
		{ "overcommit_memory", "2", "does not overcommit" },
		{ "meminfo", "MemAvailable: 200000 kB", "no room for a second copy" },
		{ "memory.max", "200000000", "no room for a second copy" },
		{ "memory.limit_in_bytes", "200000000", "no room for a second copy" },
		{ "pids.max", "10", "near its limit of processes" },
		{ "has_memory", "0-63", "only some memory nodes" },
		{ "cgroup", "0::/../elsewhere", "limits are out of sight" },
	};

	need_fork();

	struct target target = start(LARGE "idle");

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_contains(output_of("echo '%s' >fake; FAKE=%s " INTERFERE
					  "pcap -p %d -o snap.core 2>&1",
					  cases[i][1], cases[i][0], target.pid),
				cases[i][2]);
	assert_contains(output_of("(echo 'x86_Thread_features:	shstk'; cat /proc/%d/status) "
				  ">fake; FAKE=task/%d/status " INTERFERE
				  "pcap -p %d -o snap.core 2>&1",
				  target.pid, target.pid, target.pid),
			"it uses shadow stacks");
	assert_string_equal(capture(&target, "--freeze"), "freeze: --freeze");
	finish(&target);
}

#define COPIES "grep -ls pcap-copy /proc/[0-9]*/comm"

/* So exec, exit, SIGSTOP, setuid and wait in the target all go as if there were no copy. */
TEST(the_copy_is_no_part_of_the_target)
{
	need_fork();

	struct target target = start(LARGE "idle");

	output_of("DURING_COPY='" COPIES " | while read comm; do d=${comm%%/comm}; "
		  "grep -q \"^TracerPid:.[1-9]\" $d/status && echo $(ls $d/fd) $(cat "
		  "$d/oom_score_adj); done >copy; "
		  "cat /proc/%d/task/*/children >children; ls /proc/%d/task | wc -l "
		  ">threads' " INTERFERE "pcap -p %d -o snap.core",
		  target.pid, target.pid, target.pid);
	assert_string_equal(output_of("sort -u copy; cat children threads"), "1000\n2");
	assert_string_equal(output_of("cat /proc/%d/oom_score_adj", target.pid),
			    output_of("cat /proc/self/oom_score_adj"));
	/* The snapshot no longer needs the target. */
	output_of("DURING_COPY='kill -KILL %d' " INTERFERE "pcap -p %d -o snap.core", target.pid,
		  target.pid);
	assert_query("snap.core", "select eval('heap[511 * 66000]'), complete from snapshots",
		     "101178000,1");
	discard(&target);
}

static void await_state(const struct target *target, char state)
{
	eventually("! grep -hs ^State /proc/%d/task/*/status | grep -qv '%c ('", target->pid,
		   state);
}

TEST(a_stopped_target_stays_stopped)
{
	struct target target = start(LARGE "idle");

	kill(target.pid, SIGSTOP);
	await_state(&target, 'T');
	assert_contains(capture(&target, ""), "freeze");
	assert_query("snap.core", "select distinct thread_state from threads", "stopped");
	await_state(&target, 'T');
	kill(target.pid, SIGCONT);
	await_state(&target, 'S');
	/* And one that is told to stop during the capture stops afterwards. */
	output_of("DURING_STOP='kill -STOP %d' " INTERFERE "pcap -p %d -o snap.core", target.pid,
		  target.pid);
	await_state(&target, 'T');
	kill(target.pid, SIGCONT);
	finish(&target);
}

/* As by docker pause. */
TEST(a_frozen_target_is_not_asked_to_run)
{
	need_fork();

	struct target target = start(LARGE "idle");

	assert_contains(output_of("printf do_freezer_trap >fake; FAKE=wchan " INTERFERE
				  "pcap -p %d -o snap.core 2>&1",
				  target.pid),
			"freeze: its cgroup is frozen");
	finish(&target);
}

TEST(suspending_pcap_waits_for_the_release)
{
	struct target target = start(SMALL "idle");

	output_of("DURING_STOP='kill -TSTP $PCAP' " INTERFERE
		  "pcap -p %d -o snap.core 2>/dev/null & p=$!; "
		  "until grep -qs '^State:.[TZ]' /proc/$p/status || [ -e snap.core ]; do sleep "
		  "0.01; done; "
		  "! grep -q '^State:.t' /proc/%d/status; held=$?; kill -CONT $p; wait; exit $held",
		  target.pid, target.pid);
	finish(&target);
}

TEST(a_thread_stuck_in_the_kernel_does_not_hang_the_capture)
{
	struct target target = start(SMALL "vfork");

	eventually("grep -q '^State:.D' /proc/%d/status", target.pid);
	capture(&target, "");
	assert_query("snap.core",
		     "select thread_state, syscall, pc > 0 from threads where thread = 1",
		     "uninterruptible,clone,1");
	assert_query("snap.core", "select count(*) from registers where thread = 1", "0");
	assert_query("snap.core", "select thread from problems where kind = 'thread'", "1");
	assert_query("snap.core",
		     "select count(*) from frames where thread = 2 and function = 'control'", "1");
	assert_query(text("--pid %d", target.pid), "select count(*) from threads", "2");
	finish(&target);
}

TEST(an_exec_during_the_capture_does_not_deadlock)
{
	struct target target = start("exec_loop");
	int captured = 0;

	for (int i = 0; i < 100; i++) {
		int status = run("timeout 60 pcap -p %d -o snap.core", target.pid).status;

		assert_in_range(status, 0, 1);
		captured += !status;
	}
	assert_true(captured > 0);
	output_of("touch stop");
	finish(&target);
}

/* The exec waits for pcap to reap a thread that died between its stop and the read. */
TEST(an_exec_that_ends_a_stopped_thread_does_not_deadlock)
{
	struct target target = start("env ON_CUE=1 exec_loop");
	struct outcome outcome =
		run("BEFORE_STOP='touch spawn; while [ -e spawn ]; do sleep 0.01; done' "
		    "BEFORE_READ='touch stop; until grep -q ^State:.Z /proc/%d/status; do sleep "
		    "0.01; done' "
		    "timeout -s KILL 30 env " INTERFERE "pcap -p %d -o snap.core",
		    target.pid, target.pid);

	assert_in_range(outcome.status, 0, 1);
	finish(&target);
}

static void survives_kills(const char *scenario, int fewest_steps)
{
	struct target target = start("%s", scenario);
	int step = 1;

	output_of("echo earlier >snap.core");
	for (; run("WHOLLY=1 KILL_AT=%d " INTERFERE "pcap -p %d -o snap.core", step, target.pid)
		       .status;
	     step++) {
		assert_string_equal(output_of("ls -A; cat snap.core"), "snap.core\nearlier");
		eventually("! grep -qs '^TracerPid:.[1-9]\\|^State:.[tTD]\\|^SigBlk:.ffff' "
			   "/proc/%d/task/*/status && "
			   "[ -z \"$(cat /proc/%d/task/*/children)\" ]",
			   target.pid, target.pid);
		assert_true(step < 1000);
	}
	assert_true(step > fewest_steps);
	finish(&target);
}

/* The pipe ends only once the tracing process has. */
static void interrupts_no_wait(const char *manner, int signal)
{
	struct target target = start(SMALL "waits epoll");
	int step = 1;

	while (number_from("{ %s KILL_AT=%d " INTERFERE "pcap -p %d -o snap.core; echo $?; } | cat",
			   manner, step, target.pid) == 128 + signal)
		step += 2;
	assert_true(step > 80);
	finish(&target);
}

TEST(ctrl_c_at_any_step_interrupts_no_wait)
{
	interrupts_no_wait("GENTLY=1", SIGINT);
}

TEST(killing_pcap_at_any_step_interrupts_no_wait)
{
	interrupts_no_wait("", SIGKILL);
}

TEST(killing_its_process_group_interrupts_no_wait)
{
	struct target target = start(SMALL "waits epoll");

	assert_string_equal(
		output_of("{ STALE=1 BEFORE_READ='kill -KILL -$PCAP' setsid env " INTERFERE
			  "pcap -p %d -o snap.core; echo $?; } | cat; ls",
			  target.pid),
		"137");
	finish(&target);
}

/* Under Yama, only pcap itself may trace them. */
TEST(its_own_children_are_captured_if_the_tracing_process_may_not)
{
	assert_contains(
		output_of("sleep 60 >/dev/null 2>&1 & echo $! >pid; exec env STALE=1 " INTERFERE
			  "pcap -p $! -o snap.core 2>&1"),
		"wrote snap.core");
	output_of("kill $(cat pid)");
}

TEST(every_common_wait_goes_on_while_children_come_and_go)
{
	survives(SMALL "more-waits forks remap epoll", "freeze", 20);
}

TEST(memory_that_another_process_writes_is_not_passed_off_as_whole)
{
	struct target target = start(SMALL "counting-child");
	long child = number_from("cat /proc/%d/task/*/children", target.pid);
	const char *sql = "select complete, (select count(*) from problems where message like "
			  "'another process%not all of one moment') from snapshots";

	kill((pid_t)child, SIGSTOP);
	eventually("grep -q '^State:.T' /proc/%ld/status", child);
	capture(&target, "");
	assert_query("snap.core", sql, "1,0");
	/* Into a page that was a hole when the copy began. */
	assert_contains(output_of("DURING_WRITE='echo | dd of=/proc/%ld/mem bs=1 conv=notrunc "
				  "seek=%s' " INTERFERE "pcap -p %d -o snap.core 2>&1",
				  child,
				  query("snap.core", "select eval('(long)counters[9]') + 4096"),
				  target.pid),
			"which is partial");
	assert_query("snap.core", sql, "0,1");
	finish(&target);
}

TEST(a_target_that_dies_during_the_stop_leaves_no_file)
{
	struct target target = start(SMALL "idle");

	assert_fails(
		run("DURING_WRITE='kill -KILL %d; until grep -q ^State:.Z /proc/%d/status && ! "
		    "grep -q ^Vm /proc/%d/task/*/status; do sleep 0.01; done' " INTERFERE
		    "pcap -p %d -o snap.core",
		    target.pid, target.pid, target.pid, target.pid),
		1, "the process ended");
	assert_string_equal(output_of("ls -A"), "");
	discard(&target);
}

TEST(killing_pcap_at_any_step_of_a_freeze_is_safe)
{
	survives_kills(SMALL "registers", 20);
	survives_kills(SMALL "signals", 20);
}

TEST(killing_pcap_at_any_step_of_a_fork_is_safe)
{
	need_fork();
	survives_kills(LARGE "registers", 80);
	survives_kills(LARGE "idle", 80);
	survives_kills(LARGE "carved-coroutine", 80);
	eventually("! for comm in $(" COPIES
		   "); do cat ${comm%%/comm}/status; done | grep -q '^State:.[^Z]'");
}
