/* Run as root, pcap does nothing for a target that the target could not do itself. */
#include "tests/support/harness.h"

#include <unistd.h>

#define COMPILE "cc -D_GNU_SOURCE -g -pthread -I$SOURCE/tests/targets "
#define PROGRAM "$SOURCE/tests/targets/deadlock.c"
#define HAS_LINES "select count(line) > 0 from frames where function = 'transfer'"
#define AS_ROOT_OF_CONTAINER "setpriv --bounding-set -all --inh-caps -all "

static void need_root(void)
{
	skip_unless(!geteuid() && !run(AS_NOBODY "unshare --version && unshare -m true").status,
		    "root, to act as another user");
}

/* Its debug link leads to vault/app.debug. */
static void build_with_debug_link(void)
{
	need_root();
	output_of(COMPILE PROGRAM
		  " -o app && mkdir vault && objcopy --only-keep-debug app vault/app.debug && "
		  "ln -s $PWD/vault/app.debug . && objcopy -g --add-gnu-debuglink=app.debug app");
}

static void assert_debug_info(const struct target *target, const char *found)
{
	assert_query(text("--pid %d", target->pid), HAS_LINES, found);
	capture(target, "--bundle");
	output_of("mv app.debug hidden");
	assert_query("snap.core", HAS_LINES, found);
	output_of("mv hidden app.debug");
}

TEST(debug_info_is_read_with_the_rights_of_the_target)
{
	build_with_debug_link();

	struct target target = start(AS_NOBODY "./app");

	assert_debug_info(&target, "1");
	output_of("chmod 700 vault");
	assert_debug_info(&target, "0");
	finish(&target);
}

TEST(a_link_does_not_lead_out_of_a_container)
{
	build_with_debug_link();

	struct target target =
		start("unshare -m sh -c 'mount -t tmpfs none vault && exec " AS_ROOT_OF_CONTAINER
		      "./app'");

	assert_debug_info(&target, "0");
	output_of("cp vault/app.debug /proc/%d/root$PWD/vault", target.pid);
	assert_query(text("--pid %d", target.pid), HAS_LINES, "1");
	finish(&target);
}

TEST(a_link_through_proc_does_not_lend_our_right_to_trace)
{
	build_with_debug_link();
	output_of("mkdir -p vault/inner && mv vault/app.debug vault/inner && chmod 700 vault");

	struct target insider = start("env -C vault/inner hazard 1 idle");
	struct target target = start(AS_NOBODY "./app");

	output_of("ln -sf /proc/%d/cwd/app.debug .", insider.pid);
	assert_debug_info(&target, "0");
	finish(&target);
	finish(&insider);
}

TEST(the_ranks_of_a_live_job_get_no_more)
{
	build_with_debug_link();

	struct target stranger = start("./app"); /* a namesake beside the job is no part of it */
	struct target job = start("sh -c 'PMI_RANK=0 " AS_NOBODY "./app; true'");

	assert_query(text("--job %d", job.pid), HAS_LINES, "1");
	output_of("chmod 700 vault");
	assert_query(text("--job %d", job.pid), HAS_LINES, "0");
	finish(&job);
	finish(&stranger);
}

TEST(source_is_read_with_the_rights_of_the_target)
{
	const char *sql = "select count(source(thread, file, line)) > 0 from frames where function "
			  "= 'transfer'";

	need_root();
	output_of("mkdir vault && cp " PROGRAM " vault && " COMPILE "$PWD/vault/deadlock.c -o app");

	struct target target = start(AS_NOBODY "./app");

	assert_query(text("--pid %d", target.pid), sql, "1");
	output_of("chmod 700 vault");
	assert_query(text("--pid %d", target.pid), sql, "0");
	assert_query(text("--pid %d --source-dir vault", target.pid), sql, "1");
	finish(&target);
}

TEST(a_program_that_can_no_longer_reach_its_file_is_still_read)
{
	need_root();
	output_of("mkdir vault && " COMPILE PROGRAM " -o vault/app");

	struct target target = start(AS_NOBODY "vault/app");

	output_of("chmod 700 vault");
	assert_query(text("--pid %d", target.pid), HAS_LINES, "1");
	finish(&target);
}

TEST(a_planted_link_does_not_get_the_snapshot)
{
	need_root();

	struct target target = start("hazard 1 idle");

	output_of("mkdir -m 777 open && mkfifo -m 600 ours && cd open && " AS_NOBODY
		  "sh -c 'ln -s ../ours snap.core; mkfifo pcap.%%p.core'");
	assert_fails(run("timeout 20 pcap -p %d -o open/snap.core", target.pid), 1,
		     "another user's link");
	output_of("cd open && timeout 20 pcap -p %d && test -f pcap.%d.core", target.pid,
		  target.pid);
	finish(&target);
}

/* The code becomes that of getpid, where it could have been that of an exec. */
TEST(a_call_that_is_not_ours_is_not_run)
{
	struct target target = start("hazard 260 epoll");
	const char *said = output_of(
		"BEFORE_CALL='printf \"\\270\\47\\0\\0\\0\\17\\5\" | dd of=/proc/%d/mem bs=1 "
		"conv=notrunc seek=$(($(sed \"s/.* //\" /proc/%d/syscall)))' " INTERFERE
		"pcap -p %d -o snap.zst 2>&1",
		target.pid, target.pid, target.pid);

	skip_unless(!strstr(said, "freeze") || strstr(said, "refused"),
		    "a machine that allows the fork");
	assert_contains(said, "it refused a system call");
	discard(&target);
}

TEST(ids_from_another_namespace_are_not_traced)
{
	skip_unless(!run("unshare -pf true").status, "pid namespaces");

	struct target target = start("hazard 1 idle");

	assert_fails(run("unshare -pf sh -c 'pcap -p %d; exit $?'", target.pid), 1,
		     "another pid namespace");
	finish(&target);
}
