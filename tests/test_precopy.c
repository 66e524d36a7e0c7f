/* A pre-copy shows one moment, whatever the target does meanwhile, and leaves nothing behind. */
#include "tests/support/harness.h"

#include <sched.h>
#include <unistd.h>

#define COPIED_AHEAD "pre-copy"
#define SECRET "zyxwvutsrqponmlkjihgfedcba"

static void need_precopy(void)
{
	skip_unless(!run("uname -mr | grep -qE '^(6\\.([7-9]|[1-9][0-9])|[7-9])\\..*x86_64' && "
			 "grep -q '^Seccomp:.0' /proc/self/status && "
			 "[ -e /proc/sys/vm/unprivileged_userfaultfd ]")
			     .status,
		    "x86-64 Linux 6.7 with userfaultfd, and no seccomp");
}

/* `hook` is one of interfere.c's. Returns snapshots.method. */
static const char *capture_with(const struct target *target, const char *hook, const char *command)
{
	/* With one CPU there is one thread to copy, which the hook then holds up. */
	output_of("%s='%s' " INTERFERE "taskset -c %d pcap -p %d -o snap.core", hook, command,
		  sched_getcpu(), target->pid);
	return query("snap.core", "select method from snapshots");
}

static const char *capture_with_cue(const struct target *target, const char *hook)
{
	return capture_with(target, hook,
			    text("rm -f changed; kill -USR1 %d; "
				 "until [ -e changed ]; do sleep 0.01; done",
				 target->pid));
}

static void assert_as_expected(void)
{
	assert_query(
		"snap.core",
		text("with n(i) as (select 0 union all select i + 1 from n where i < 12287),"
		     " at(arena, list) as materialized"
		     " (select eval('(long)arena'), eval('(long)&expected[0]')),"
		     " p(found, wanted) as (select ifnull(read_u64(arena + i * %d), -2),"
		     " read_u64(list + i * 8) from at, n)"
		     " select sum(found = wanted or wanted = -1), sum(wanted = -1) <= 2 from p",
		     getpagesize()),
		"12288,1");
}

static void assert_untracked(const struct target *target)
{
	eventually("! grep -q '^VmFlags:.* uw' /proc/%d/smaps", target->pid);
}

static const char *after_change(const char *change, const char *hook)
{
	need_precopy();

	struct target target = start("changer %s", change);
	const char *method = capture_with_cue(&target, hook);

	assert_as_expected();
	assert_untracked(&target);
	finish(&target);
	return method;
}

TEST(pages_changed_after_their_copy_are_copied_again)
{
	assert_contains(after_change("pages", "AFTER_COPY"), COPIED_AHEAD);
	assert_contains(after_change("mappings", "AFTER_COPY"), COPIED_AHEAD);
	assert_contains(after_change("rewrite", "AFTER_COPY"), COPIED_AHEAD);
	assert_contains(after_change("move", "AFTER_COPY"), COPIED_AHEAD);
	assert_contains(output_of("$GDB -batch -nx $TARGETS/changer snap.core "
				  "-ex 'p *(long *)(arena + %d * 9000)'",
				  getpagesize()),
			"= 9101");
}

TEST(memory_discarded_or_hidden_after_its_copy_is_erased)
{
	after_change("fork", "AFTER_COPY");
	assert_int_equal(run("grep -q " SECRET " snap.core").status, 0);
	assert_contains(after_change("discard", "AFTER_COPY"), COPIED_AHEAD);
	assert_int_equal(run("grep -q " SECRET " snap.core").status, 1);
	assert_lacks(after_change("hide", "AFTER_COPY"), COPIED_AHEAD);
	assert_int_equal(run("grep -q " SECRET " snap.core").status, 1);
	/* A change of mappings has the traits read during the stop, and not after it. */
	assert_contains(after_change("move hide", "AFTER_COPY"), COPIED_AHEAD);
	assert_int_equal(run("grep -q " SECRET " snap.core").status, 1);
}

TEST(much_change_during_the_copy_ends_it)
{
	assert_lacks(after_change("rewrite", "DURING_COPY"), COPIED_AHEAD);
	assert_lacks(after_change("move", "DURING_COPY"), COPIED_AHEAD);
}

TEST(a_process_that_sweeps_its_memory_is_spared_a_fork)
{
	need_precopy();

	struct target target = start("workload 300 0 1 rewrite");

	/* A sample sees nothing while the writer is off the CPU. */
	for (int tries = 0; !strstr(capture(&target, ""), "freeze: it keeps rewriting"); tries++)
		assert_true(tries < 50);
	finish(&target);
}

TEST(racing_changes_never_tear_it)
{
	static const char *const ways[] = { "racing", "racing mappings" };

	need_precopy();
	for (size_t i = 0; i < COUNT_OF(ways); i++) {
		struct target target = start("changer %s", ways[i]);

		for (int copied = 0, tries = 0; copied < 3; tries++) {
			assert_true(tries < 50);
			copied += strstr(capture(&target, ""), COPIED_AHEAD) != NULL;
			assert_as_expected();
		}
		finish(&target);
	}
}

TEST(a_child_forked_meanwhile_still_shares_its_pages)
{
	need_precopy();

	struct target target = start("changer fork");

	capture_with_cue(&target, "DURING_COPY");
	assert_as_expected();
	assert_true(number_from("awk '/^Private_Dirty/ { print $2 }' /proc/%d/smaps_rollup",
				target.pid) < 4096);
	finish(&target);
}

TEST(the_address_space_is_left_as_it_was)
{
	need_precopy();

	struct target target = start("workload 40 0 1 quiet reserve");
	const char *describe = text("grep -v stack /proc/%d/maps; ls /proc/%d/fd; "
				    "awk '/^VmPTE/ { print ($2 < 512) }' /proc/%d/status",
				    target.pid, target.pid, target.pid);
	const char *before = output_of("%s", describe);

	assert_contains(capture(&target, ""), COPIED_AHEAD);
	assert_string_equal(output_of("%s", describe), before);
	finish(&target);
}

TEST(timed_waits_keep_their_names)
{
	need_precopy();

	struct target target = start("hazard 40 sleeper");

	eventually("grep -q '^230 ' /proc/%d/syscall", target.pid);
	assert_contains(capture(&target, ""), COPIED_AHEAD);
	assert_query("snap.core", "select syscall from threads where thread = 1",
		     "clock_nanosleep");
	finish(&target);
}

TEST(it_needs_no_room_for_a_second_copy_and_no_privilege)
{
	need_precopy();

	struct target target = start("hazard 40 subreaper");

	assert_contains(output_of("echo 'MemAvailable: 1000 kB' >fake; FAKE=meminfo " INTERFERE
				  "pcap -p %d -o snap.core 2>&1",
				  target.pid),
			COPIED_AHEAD);
	finish(&target);
	skip_unless(!geteuid(), "root, to become another user");
	output_of("cp $TARGETS/changer $(command -v pcap) . && chmod 777 .");
	target = start(AS_NOBODY "./changer pages");
	assert_contains(output_of(AS_NOBODY "./pcap -p %d -o own.core 2>&1", target.pid),
			COPIED_AHEAD);
	finish(&target);
}

TEST(a_full_disk_ends_the_tracking)
{
	need_precopy();

	struct target target = start("changer pages");

	assert_fails(run("DISK_FULL=1 " INTERFERE "pcap -p %d -o none.core", target.pid), 1,
		     "No space left");
	assert_untracked(&target);
	finish(&target);
}

TEST(a_wrapped_command_is_handed_over_for_each_stop)
{
	need_precopy();

	struct target wrapper = start("pcap -- changer pages");
	struct target target = { (pid_t)number_from(
		"for p in $(cat /proc/%d/task/*/children) %d; do grep -qx changer /proc/$p/comm && "
		"echo $p; done; true",
		wrapper.pid, wrapper.pid) };

	assert_contains(capture(&target, ""), COPIED_AHEAD);
	eventually("grep -q '^TracerPid:.[1-9]' /proc/%d/status", target.pid);
	finish(&wrapper);
}

TEST(a_target_that_ends_meanwhile_leaves_no_file)
{
	need_precopy();

	struct target target = start("changer pages");

	assert_fails(run("DURING_COPY='kill -KILL %d' " INTERFERE "pcap -p %d -o none.core",
			 target.pid, target.pid),
		     1, "ended");
	assert_int_equal(access("none.core", F_OK), -1);
	discard(&target);
}

#define LOOK "grep -c \"^VmFlags:.* uw\" /proc/%d/smaps >tracked; true"

TEST(an_unfit_target_is_never_tracked)
{
	static const char *const commands[] = {
		"changer aio",
		"changer io_uring",
		"changer userfaultfd",
		"changer pages 9</dev/full",
		"changer shared",
		"changer fragments",
		"env PMI_RANK=0 changer pages",
		"workload 40 30 1 quiet",
		"hazard 40 locked",
		"hazard 40 huge-pages",
		"hazard 40 seccomp",
		"hazard 40 heap-coroutine",
		"hazard 24 idle",
	};

	need_precopy();
	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		struct target target = start("%s", commands[i]);

		if (!strstr(target.said, "unavailable")) {
			assert_contains(
				capture_with(&target, "DURING_STOP", text(LOOK, target.pid)),
				"freeze");
			assert_string_equal(output_of("cat tracked"), "0");
		}
		finish(&target);
	}
}

TEST(a_target_that_rewrites_its_memory_is_never_tracked)
{
	need_precopy();

	struct target target = start("changer rewrite");

	capture_with(&target, "DURING_STOP", text(LOOK, target.pid));
	assert_true(number_from("cat tracked") > 0);
	assert_contains(
		capture_with_cue(&target, text("DURING_STOP='" LOOK "' DURING_SLEEP", target.pid)),
		"freeze");
	assert_string_equal(output_of("cat tracked"), "0");
	assert_contains(capture_with(&target, "OLD_KERNEL", "1"), "freeze");
	assert_contains(capture(&target, "--freeze"), "freeze");
	finish(&target);
}

TEST(killing_pcap_at_any_step_is_safe)
{
	need_precopy();

	struct target target = start("hazard 33 registers");
	int step = 1;
	struct outcome outcome;

	while ((outcome = run("WHOLLY=1 KILL_AT=%d " INTERFERE "pcap -p %d -o snap.core", step,
			      target.pid))
		       .status) {
		eventually("cd /proc/%d; ! grep -qs '^TracerPid:.[1-9]\\|^State:.[tTD]\\|"
			   "^SigBlk:.ffff\\|^VmFlags:.* uw\\|^[0-9]* $' task/*/status smaps "
			   "task/*/children",
			   target.pid);
		assert_true(step++ < 1000);
	}
	assert_contains(outcome.err, COPIED_AHEAD);
	assert_true(step > 100);
	finish(&target);
}

TEST(a_program_that_could_use_userfaultfd_is_never_tracked)
{
	need_precopy();
	output_of("echo 'int ask(int fd) { return ioctl(fd, UFFDIO_API, 0); }' | cc -shared -fPIC "
		  "-include sys/ioctl.h -include linux/userfaultfd.h -xc - -o asks.so");

	struct target target = start("env LD_PRELOAD=./asks.so changer pages");

	assert_contains(capture_with(&target, "DURING_STOP", text(LOOK, target.pid)), "freeze");
	assert_string_equal(output_of("cat tracked"), "0");
	finish(&target);
}
