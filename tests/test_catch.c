/* pcap -- COMMAND. The steps that `failing` takes are in tests/targets/failing.c. */
#include "tests/support/gpu_user.h"
#include "tests/support/mpi.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define WRAP "pcap -o c.core -- "
#define CUDA_FAULT "gpu=$TARGETS/drivers/libcuda.so.580.1 "
/* The program's innermost call in the first thread, and whether a handler has spoiled the scene. */
#define SCENE                                                                                      \
	"select reason, signal, fault_address, exit_code, (select function from frames "           \
	"where thread = 1 and layer = 'program' order by depth), eval('stage') from snapshots"
#define REASONS                                                                                    \
	"select group_concat(rank || ':' || reason, ' ') from (select * from snapshots order by "  \
	"rank)"

static struct outcome afresh(const char *command)
{
	return run("rm -f c.* c-*; ulimit -c 0; %s", command);
}

static void assert_files(const char *expected)
{
	assert_string_equal(output_of("echo $(ls -A | grep -E '^(c[.-]|.?pcap)')"), expected);
}

static void assert_caught(const char *command, int status, const char *scene)
{
	assert_fails(afresh(text(WRAP "%s", command)), status, "wrote c.core");
	assert_query("c.core", SCENE, scene);
	assert_files("c.core");
}

static void assert_uncaught(const char *command, int status)
{
	struct outcome outcome = afresh(text(WRAP "%s", command));

	assert_lacks(outcome.err, "pcap");
	assert_int_equal(outcome.status, status);
	assert_files("");
}

static long line_of(const char *mark)
{
	return number_from("grep -n \"%s\" $SOURCE/tests/targets/failing.c", mark);
}

static pid_t watcher_of(pid_t pid)
{
	return (pid_t)number_from("awk '/^TracerPid/ { print $2 }' /proc/%d/status", pid);
}

/* Ends its input, and waits until it has ended. */
static void let_end(struct target *target)
{
	fputc('\n', target->to);
	fflush(target->to);
	while (fgetc(target->from) != EOF)
		continue;
	discard(target);
}

TEST(a_command_finds_everything_as_it_would_without_pcap)
{
	output_of(
		"trap '' USR1; ulimit -Sn 100; exec 7</dev/null; "
		"for way in '' 'pcap --no-gpu --'; do { echo in | $way cat; $way ls /proc/self/fd; "
		"$way cat /proc/self/limits /proc/thread-self/children; $way env; "
		"$way grep -E '^(Sig[BIP]|ShdPnd|PPid|NSpgid|NSsid)' /proc/self/status; "
		"} >\"seen$way\"; done; diff seen*");
	assert_uncaught("failing", 0);
	assert_int_equal(afresh(WRAP "failing exit=3 <&- >&- 2>&-").status, 3);
	assert_files("c.core");
}

TEST(its_own_failures_have_the_statuses_of_timeout)
{
	assert_fails(afresh(WRAP "./absent"), 127, "cannot run ./absent");
	assert_fails(run(WRAP "/etc/passwd"), 126, "Permission denied");
	assert_fails(run("pcap -o absent/c.core -- true"), 125, "cannot create a file in absent");
	assert_fails(run("pcap -o %%h/c.core -- true"), 125, "cannot create a file in");
	assert_fails(run("pcap -o - -- true"), 2, "standard output is the command's");
	assert_fails(run("pcap --timeout 1 --pid 1"), 2, "--timeout goes with");
	assert_fails(run("pcap failing crash"), 2, "put -- before a command");
	assert_files("");
}

TEST(a_crash_is_caught_and_explained_as_gdb_sees_it)
{
	assert_caught("failing sleepers=2 crash-in-thread", 128 + SIGSEGV,
		      "signal,11,0x40,,corrupt,2");
	assert_query("c.core", "select count(*), group_concat(fault) from threads", "4,SIGSEGV");
	assert_contains(output_of("panalyze c.core"),
			"crashed with SIGSEGV at address 0x40 in corrupt");

	const char *seen = output_of("$GDB -nx -batch $TARGETS/failing c.core -ex "
				     "'p $_siginfo._sifields._sigfault.si_addr' -ex frame 2>&1");

	assert_contains(seen, "terminated with signal SIGSEGV");
	assert_contains(seen, text("failing.c:%ld", line_of("the crash's line")));
	assert_contains(seen, "(void *) 0x40");
	assert_caught("failing abort", 128 + SIGABRT, "signal,6,,,fail,1");
	assert_query("c.core", "select signal_sender = pid, kind from snapshots, findings",
		     "1,crash");
	afresh(WRAP "failing handler=raise overflow");
	assert_query("c.core", "select kind from findings", "stack-overflow");
}

TEST(the_snapshot_comes_before_the_handler)
{
	static const struct {
		const char *handler;
		int status;
	} cases[] = { { "raise", 139 }, { "refault", 139 }, { "abort", 134 }, { "exit", 9 } };

	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_caught(text("failing handler=%s crash", cases[i].handler), cases[i].status,
			      "signal,11,0x40,,corrupt,2");
	assert_caught("failing handler=raise:6 abort", 134, "signal,6,,,fail,2");

	struct target stuck = start(WRAP "failing handler=hang crash");

	kill(-stuck.pid, SIGKILL);
	let_end(&stuck);
	assert_query("c.core", SCENE, "signal,11,0x40,,corrupt,2");
}

TEST(a_failing_exit_is_caught_in_the_thread_that_makes_it)
{
	assert_caught("failing sleepers=3 exit-in-thread=4", 4, "exit,,,4,give_up,2");

	const char *summary = output_of("panalyze c.core");

	assert_contains(summary, "ended the program with exit status 4 in give_up");
	assert_contains(summary, text("failing.c:%ld", line_of("the exit's line")));
	assert_contains(summary, "exit with status 4");
}

TEST(and_so_is_a_fortran_bounds_error)
{
	output_of("printf 'program p\\ninteger a(3)\\na(4 + iargc()) = 1\\nend\\n' >bounds.f90 && "
		  "gfortran -g -fcheck=bounds bounds.f90 -o bounds");
	assert_contains(run(WRAP "./bounds 2>&1; echo status $?").out, "status 2\n");
	assert_contains(query("c.core", "select message from findings"), "bounds.f90:3");
}

TEST(a_fault_that_is_survived_leaves_nothing_and_hides_no_later_failure)
{
	assert_uncaught("failing mend=3000 jump=3000", 0);
	assert_caught("failing jump=1 crash", 139, "signal,11,0x40,,corrupt,2");
	assert_caught("failing jump=1 abort", 134, "signal,6,,,fail,2");
	assert_caught("failing jump=1 exit=2", 2, "exit,,,2,give_up,2");
	assert_caught("failing mend=3000 handler=raise crash", 139, "signal,11,0x40,,corrupt,3");
	/* The very instruction that it has survived. */
	assert_caught("failing jump=1 stray", 139, "signal,11,0x10,,touch,2");
	assert_caught("failing jump=50 stray", 139, "signal,11,0x10,,touch,2");
	assert_caught("failing mend=50 stray", 134, "signal,11,0x10,,touch,2");
	assert_query("c.core",
		     "select function, value from frames join variables using (thread, depth) "
		     "where depth = 0",
		     "touch,16");
	assert_contains(query("c.core", "select message from problems"),
			"once its handler had failed");
}

TEST(go_shows_the_fault_that_it_dies_of_and_none_that_it_recovers_from)
{
	need_program("go");
	output_of(
		"GOCACHE=$TARGETS/go-cache go build -o recovers $SOURCE/tests/targets/recovers.go");
	assert_uncaught("./recovers", 0);
	assert_contains(afresh(WRAP "./recovers fault 2>&1").out, "took SIGSEGV");
	assert_contains(query("c.core", "select message from findings"), "in main.fatal");
	assert_fails(afresh(WRAP "./recovers panic"), 2, "is exiting with status 2");
}

TEST(the_disk_is_given_back_once_a_fault_is_survived)
{
	struct target target = start(WRAP "failing jump=1 ready read");

	eventually("! ls -l /proc/%d/fd | grep -F $PWD", watcher_of(target.pid));
	let_end(&target);
	assert_files("");
}

TEST(being_asked_to_end_leaves_no_file)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGKILL };

	for (size_t i = 0; i < COUNT_OF(signals); i++)
		assert_uncaught(text("sh -c 'kill -%d $$'", signals[i]), 128 + signals[i]);
	assert_uncaught("sh -c 'trap \"exit 1\" INT; kill -INT $$'", 1);
	assert_uncaught("sh -c 'exit 130'", 130);
	assert_uncaught("yes | head -1", 0);
	assert_fails(afresh(WRAP "sh -c 'kill -QUIT $$'"), 128 + SIGQUIT, "took SIGQUIT");
}

TEST(each_signal_arrives_once_and_job_control_works)
{
	struct target target = start(WRAP "failing count=200");

	for (int i = 0; i < 100; i++)
		assert_false(kill(target.pid, SIGRTMIN) || kill(-target.pid, SIGRTMIN));
	kill(-target.pid, SIGSTOP);

	siginfo_t change;

	assert_false(waitid(P_PID, (id_t)target.pid, &change, WSTOPPED));
	capture(&target, "");
	assert_query("snap.core", "select thread_state from threads", "stopped");
	eventually("grep -q '^State:.[tT]' /proc/%d/status", target.pid);
	kill(-target.pid, SIGCONT);
	finish(&target);
}

TEST(a_signal_that_is_ignored_neither_ends_a_wait_nor_prolongs_it)
{
	assert_uncaught("failing epoll", 0);
}

TEST(the_real_program_is_found_behind_scripts_and_chains)
{
	assert_caught("env A=1 nice failing crash", 139, "signal,11,0x40,,corrupt,1");
	assert_caught("sh -c 'failing crash; exit'", 139, "signal,11,0x40,,corrupt,1");
	assert_caught("sh -c 'failing crash; true'", 0, "signal,11,0x40,,corrupt,1");
	assert_caught("sh -c 'failing exit=2; s=$?; failing exit=1; false; exit $s'", 2,
		      "exit,,,2,give_up,1");
	assert_caught("sh -c 'failing exit=2 || exit 1'", 1, "exit,,,2,give_up,1");
	assert_uncaught("sh -c 'failing exit=2 || true'", 0);
	assert_caught("pcap -o c.core -- failing crash", 139, "signal,11,0x40,,corrupt,1");
	afresh(WRAP "sh -c 'failing crash; failing abort'");
	assert_files("c-2.core c.core");
}

TEST(a_timeout_saves_the_hang_and_then_ends_everything)
{
	/* The shell would wait for ever, and so would whoever reads its output. */
	assert_fails(afresh("mkfifo line; pcap -o c.core --timeout 1 -- sh -c "
			    "'trap \"echo cleaned >&2; exit 0\" TERM; failing hang & wait' >line & "
			    "cat line; wait $!"),
		     124, "cleaned");
	assert_files("c.core");
	assert_query("c.core", SCENE, "timeout,,,,hang,1");
	assert_contains(query("c.core", "select message from findings where kind = 'timeout'"),
			"its first thread was in hang");
	assert_fails(afresh("pcap -o c.core --timeout 0.1 -- failing sleepers=3 hang"), 124,
		     "timed out");
	assert_int_equal(run("pcap --timeout 100 -- failing").status, 0);
}

TEST(pid_works_on_a_wrapped_command_which_is_then_watched_again)
{
	struct target target = start(WRAP "failing sleepers=2 fill=300 ready read crash");

	capture(&target, "");
	assert_contains(capture(&target, "--stacks-only"), "only stacks");
	assert_query(text("--pid %d", target.pid),
		     "select reason, eval('nowhere'), count(*) from snapshots, threads",
		     "requested,64,3");
	let_end(&target);
	assert_query("c.core", SCENE, "signal,11,0x40,,corrupt,5");
}

TEST(no_harm_comes_of_watching_and_handing_over)
{
	static const char *const scenarios[] = { "registers", "waits", "signals",
						 "rseq",      "churn", "no-main-thread" };

	for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
		struct target target = start(WRAP "hazard 1 %s", scenarios[i]);

		for (int round = 0; round < 10; round++)
			capture(&target, "");
		finish(&target);
	}
	assert_files("");
}

TEST(any_thread_may_run_exec_at_any_time)
{
	struct target target = start(WRAP "exec_loop");

	for (int round = 0; round < 20; round++)
		run("pcap --pid %d -o snap.core", target.pid);
	output_of("touch stop");
	finish(&target);
}

TEST(the_first_process_of_a_pid_namespace_is_handed_over_and_can_crash)
{
	skip_unless(!run("unshare --pid --fork --mount-proc true").status,
		    "the right to make a pid namespace");

	struct target target = start(WRAP "unshare --pid --fork failing ready read crash");
	long inner = number_from("cat /proc/%d/task/*/children", target.pid);

	output_of("pcap --pid %ld -o snap.core", inner);
	let_end(&target);
	assert_query("c.core", SCENE, "signal,11,0x40,,corrupt,3");
	/* As in a container. */
	assert_fails(afresh("unshare --pid --fork --mount-proc " WRAP "failing jump=2 stray"), 139,
		     "wrote c.core");
}

TEST(the_command_outlives_its_watcher_and_the_watcher_a_killed_pcap)
{
	struct target target = start(WRAP "failing count=1");
	pid_t watcher = watcher_of(target.pid);

	run("pcap --pid %d -o snap.core --every 0.001 & "
	    "until ls snap.*.core; do sleep 0.01; done; kill -9 $!",
	    target.pid);
	eventually("grep -q '^TracerPid:.%d$' /proc/%d/status", watcher, target.pid);
	kill(watcher, SIGKILL);
	kill(target.pid, SIGRTMIN);
	finish(&target);
}

TEST(a_series_goes_with_a_command)
{

	struct target target =
		start("pcap -o c.core --every 0.05 --count 3 -- failing ready read crash");

	eventually("test -e c.00003.core");
	let_end(&target);
	assert_files("c.00001.core c.00002.core c.00003.core c.core");
}

TEST(leak_sanitizer_still_does_its_work)
{
	output_of("echo 'void *volatile p; int main(int n, char **v) { p = __builtin_malloc(9); "
		  "if (n == 2) p = 0; if (n == 3) __builtin_abort(); }' >leak.c && "
		  "gcc -fsanitize=address leak.c -o shared && "
		  "gcc -fsanitize=address -static-libasan leak.c -o linked");
	assert_uncaught("./shared", 0);
	assert_uncaught("sh -c './linked && ./shared && true'", 0);
	assert_contains(run(WRAP "./shared leak 2>&1").out, "9 byte(s) leaked");
	assert_fails(afresh(WRAP "./linked then abort"), 134, "took SIGABRT");
}

TEST(a_setuid_program_keeps_its_privilege)
{
	skip_unless(!geteuid(), "root");
	output_of("mkdir -m 777 open; cp $TARGETS/failing $PROGRAMS/pcap open; chmod 755 .; "
		  "cp open/failing open/other; chown 65533 open/other; chmod 4755 open/other");
	skip_unless(number_from(AS_NOBODY "open/other user") == 65533,
		    "a folder that allows setuid");
	assert_int_equal(number_from("cd open; " AS_NOBODY "./pcap -- ./other user"), 65533);
	assert_fails(run("cd open; ulimit -c 0; " AS_NOBODY
			 "./pcap -o c.core -- sh -c './other user >&2; ./failing crash; true'"),
		     0, "65533\npcap: failing took SIGSEGV");
	output_of(
		"cd open; install -o 65533 -m 4755 /bin/echo .; echo \"#!$PWD/echo one\" >script; "
		"chmod 755 script");
	assert_string_equal(output_of("cd open; " AS_NOBODY "./pcap -- ./script two"),
			    "one ./script two");
	assert_fails(run("cd open; chmod 4711 other; " AS_NOBODY "./pcap -- ./other"), 0,
		     "no setuid privilege");
}

TEST(an_earlier_file_is_neither_lost_nor_taken_for_this_run)
{
	afresh(WRAP "sh -c 'failing exit=1'");
	assert_fails(run(WRAP "failing exit=2"), 2, "moved c.core, which is from an earlier run");
	assert_query(".", "select exit_code from snapshots", "2");
	output_of(WRAP "failing");
	assert_files("c.core.~1~ c.core.~2~");
	assert_query("c.core.~1~ c.core.~2~", "select group_concat(exit_code, ' ') from snapshots",
		     "1 2");
}

TEST(a_cuda_fault_gives_host_and_gpu_in_one_file)
{
	output_of("xz -dc $SOURCE/tests/data/nvidia/synthetic-fault-G-r580.nvcudmp.xz >dump");
	assert_caught("failing " CUDA_FAULT "exit=1", 1, "gpu-fault,,,1,give_up,2");
	assert_query("c.core", "select device_kind from devices", "cpu\nnvidia");
	assert_query("c.core", "select kind from findings", "gpu-fault");
	assert_fails(afresh(WRAP "failing " CUDA_FAULT), 0, "had a fault on its GPU");
	assert_fails(afresh("CUDA_COREDUMP_GENERATION_FLAGS= " WRAP "failing " CUDA_FAULT), 134,
		     "MiB of GPU state");
	assert_files("c.core");
	assert_lacks(output_of("touch control; CUDA_MPS_PIPE_DIRECTORY=. pcap -- env; rm control"),
		     "COREDUMP");
}

TEST(a_gpu_can_be_captured_later_with_no_debugger)
{
	struct target target = start_gpu_user("TMPDIR=$PWD", WRAP CUDA_USER "pipe");

	capture(&target, "--cuda-gdb /nonexistent");
	assert_query("snap.core", "select device_kind from devices", "cpu\nnvidia");
	finish(&target);
	eventually("! ls pcap-cuda-*");
}

TEST(a_failing_rank_is_saved_whole_and_the_others_leave_their_stacks)
{
	each_mpi(mpi)
	{
		afresh(text("%s -n 4 " WRAP "ranks.%s crash 1 2", mpi->launcher, mpi->name));
		assert_files("c.0.core c.1.core c.2.core c.3.core");
		assert_query("c.*", REASONS, "0:peer 1:signal 2:signal 3:peer");
		assert_query(
			"c.*",
			"select group_concat(function, ' '), min(complete or snapshot in (select "
			"snapshot from problems where message like 'another process%')), "
			"sum(method like '%only stacks%') "
			"from snapshots join frames using (snapshot) "
			"where function in ('reduce', 'corrupt')",
			"reduce corrupt corrupt reduce,1,2");
	}
}

TEST(mpi_abort_is_caught_before_the_launcher_hears_of_it)
{
	each_mpi(mpi)
	{
		struct outcome outcome =
			afresh(text("%s -n 3 " WRAP "sh -c 'ranks.%s abort 1; true'", mpi->launcher,
				    mpi->name));

		assert_int_equal(outcome.status, 3);
		assert_query("c.*", REASONS, "0:peer 1:exit 2:peer");
		assert_contains(query("c.1.core", "select message from findings"),
				"called MPI_Abort with code 3 in main");
	}
}

TEST(and_an_mpi_error_even_after_it_has)
{
	output_of("printf '#include <mpi.h>\\nint main() { int r; MPI_Init(0, 0); "
		  "MPI_Comm_rank(MPI_COMM_WORLD, &r); MPI_Barrier(MPI_COMM_WORLD); "
		  "if (r) MPI_Send(&r, 1, MPI_INT, 9, 0, MPI_COMM_WORLD); "
		  "MPI_Barrier(MPI_COMM_WORLD); }' >error.c && mpicc.mpich -g error.c -o error");
	afresh("mpirun.mpich -n 2 " WRAP "./error");
	eventually("test -e c.0.core -a -e c.1.core");
	assert_query("c.*", REASONS, "0:peer 1:exit");
	assert_contains(query("c.1.core", "select message from findings"),
			"fatal MPI error in main");
}

TEST(all_ranks_time_out_together)
{
	each_mpi(mpi)
	{
		assert_int_equal(
			afresh(text("%s -n 3 pcap -o c.%%r.core --timeout 1 -- failing hang",
				    mpi->launcher))
				.status,
			124);
		assert_query("c.*", REASONS, "0:timeout 1:timeout 2:timeout");
	}
}

TEST(job_takes_each_wrapped_rank_once_and_another_job_is_left_alone)
{
	const struct mpi *mpi = mpi_libraries + 1;
	struct target job = start("%s -n 3 pcap -o other.core -- ranks.%s straggler 1",
				  mpi->launcher, mpi->name);

	output_of("pcap --job %d --stacks-only -o job", job.pid);
	assert_query("job", REASONS, "0:requested 1:requested 2:requested");
	afresh(text("%s -n 2 " WRAP "ranks.%s crash 1", mpi->launcher, mpi->name));
	assert_query("c.*", REASONS, "0:peer 1:signal");
	kill(job.pid, SIGTERM);
	let_end(&job);
	assert_int_not_equal(run("ls other.*").status, 0);
}

TEST(copies_of_one_command_line_never_overwrite_one_another)
{
	struct target target = start("failing count=0");

	for (int rank = 0; rank < 2; rank++)
		output_of("PMI_RANK=%d PMI_SIZE=2 pcap --pid %d -o node.core", rank, target.pid);
	assert_string_equal(output_of("echo node*"),
			    text("node.%d-2.core node.%d.core", target.pid, target.pid));
	finish(&target);
}
