/* make stress: many captures of self-checking targets, half of them cut short by SIGKILL. */
#include "tests/support/harness.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

/* By default these are frozen, pre-copied and, as a rank is, forked. */
#define SMALL "./hazard 1 "
#define MEDIUM "./hazard 128 "
#define LARGE "env PMI_RANK=0 ./hazard 260 "
#define COUNTERS 256
#define SHARES 50 /* of all the kinds of target together */
#define MOST_STEPS 2048

struct way {
	const char *options, *file;
	uint64_t duration; /* the last time that it ran to the end */
	uint64_t steps;	   /* it has fewer than this; or 0 */
};

struct kind {
	const char *command;
	unsigned share;
	const char *prefix; /* for pcap */
	bool may_vanish;    /* an exec can end the program that is being captured */
	bool has_other_writer, has_no_counters;
};

enum mishap { NONE, KILLED_IN_TIME, KILLED_AT_STEP, TARGET_ENDS };

static struct {
	unsigned captures, killed, whole, partial, refused, frozen, pre_copied, forked;
} tally;

static uint64_t setting(const char *name, uint64_t usual)
{
	const char *value = getenv(name);

	return value ? strtoull(value, NULL, 10) : usual;
}

/* Each test has a sequence of its own, so that ONLY repeats it. */
static uint64_t draw(uint64_t limit)
{
	return (uint64_t)lrand48() % limit;
}

static void prepare(void)
{
	srand48((long)setting("SEED", 1));
	output_of("chmod 777 . && cp $PROGRAMS/pcap $TARGETS/hazard $TARGETS/interfere.so .");
}

/*
 * The counters are written in order, so at any one moment they fall by at most one from first to
 * last, and the writer's variable is level with them. `block` holds its own address.
 */
static const char *tear_query(void)
{
	return text(
		"with recursive n(i) as (select 0 union all select i + 1 from n where i < %d - 1),"
		" s as materialized (select name, address from symbols, snapshots where module ="
		"  executable and name in ('counters', 'main.counters', 'block')),"
		" c as materialized (select i, read_u%zu(read_u%zu(address + %zu * i)) v from n, s"
		"  where name like '%%counters' and v is not null),"
		" b(p) as (select read_u%zu(address) from s where name = 'block'),"
		" r(v) as (select value from frames join variables using (thread, lane, depth)"
		"  where frames.function = 'count_everywhere' and name = 'value' and"
		"  typeof(value) = 'integer')"
		"select case when not complete then 'partial'"
		" when (select max(v) from c) > 1 and ((select max(v) - min(v) from c) > 1 or"
		"  exists (select 1 from (select v - lag(v) over (order by i) d from c) where d > "
		"0))"
		"  then 'torn counters'"
		" when (select v - (select max(v) from c) from r) not between 0 and 1"
		"  then 'torn register'"
		" when (select read_u%zu(p) != p or read_u%zu(p + 65536 - %zu) != p from b where p)"
		"  then 'torn block'"
		" when (select count(*) from c) = %d and not exists (select 1 from b where p and"
		"  read_u%zu(p) is null) then 'all' else 'some' end from snapshots",
		COUNTERS, 8 * sizeof(long), 8 * sizeof(long), sizeof(long), 8 * sizeof(long),
		8 * sizeof(long), 8 * sizeof(long), sizeof(long), COUNTERS, 8 * sizeof(long));
}

static void check_snapshot(const struct kind *kind, const struct way *way, const char *said)
{
	const char *verdict = query(way->file, tear_query());
	bool may_lack =
		strstr(way->options, "stacks-only") || kind->may_vanish || kind->has_no_counters;

	if (text_equal(verdict, "partial") && (kind->has_other_writer || strstr(said, "is stuck")))
		tally.partial++;
	else if (text_equal(verdict, "all") || (may_lack && text_equal(verdict, "some")))
		tally.whole++;
	else
		fail_msg("the snapshot has %s: %s", verdict, said);
	tally.frozen += strstr(said, "(freeze") != NULL;
	tally.pre_copied += strstr(said, "(pre-copy") != NULL;
	tally.forked += strstr(said, "(copy-on-write") != NULL;
}

static pid_t start_pcap(const char *prefix, const struct way *way, pid_t target)
{
	const char *command =
		text("%s ./pcap -p %d -o %s %s 2>said", prefix, target, way->file, way->options);
	pid_t pcap = fork();

	assert_true(pcap >= 0);
	if (!pcap) {
		setpgid(0, 0);
		execl("/bin/sh", "sh", "-c", text("exec %s", command), NULL);
		_exit(127);
	}
	setpgid(pcap, pcap);
	return pcap;
}

/* Early moments are the likelier, since that is when the most happens. */
static uint64_t early_moment(uint64_t limit)
{
	return draw(1 + (limit >> draw(4)));
}

/* Returns pcap's wait status, once all that it started has ended too. */
static int run_pcap(const struct kind *kind, struct way *way, pid_t target, enum mishap mishap)
{
	uint64_t step = 1 + draw(way->steps ?: MOST_STEPS);
	const char *killer = mishap != KILLED_AT_STEP
				     ? ""
				     : text("env LD_PRELOAD=./interfere.so KILL_AT=%" PRIu64, step);
	int alive[2], status = 0;

	assert_false(pipe(alive));

	uint64_t start = clock_now();
	pid_t pcap = start_pcap(text("%s %s", kind->prefix ?: "", killer), way, target);

	close(alive[1]);
	if (mishap == KILLED_IN_TIME || mishap == TARGET_ENDS) {
		usleep((useconds_t)(early_moment(way->duration / 1000)));
		kill(mishap == TARGET_ENDS ? target : -pcap, SIGKILL);
	}
	assert_int_equal(waitpid(pcap, &status, 0), pcap);
	assert_int_equal(read(alive[0], &(char){ 0 }, 1), 0);
	close(alive[0]);
	if (mishap == NONE)
		way->duration = clock_now() - start;
	if (mishap == KILLED_AT_STEP && !status)
		way->steps = step;
	return status;
}

static void check_released(struct target *target)
{
	siginfo_t end = { 0 };

	if (!waitid(P_PID, (id_t)target->pid, &end, WEXITED | WNOHANG | WNOWAIT) && end.si_pid)
		finish(target); /* which says why */
	eventually("! grep -qs '^TracerPid:.[1-9]\\|^State:.[tT]' /proc/%d/task/*/status",
		   target->pid);
}

/* Returns whether pcap was killed. */
static bool capture_once(const struct kind *kind, struct way *way, struct target *target,
			 enum mishap mishap)
{
	int status = run_pcap(kind, way, target->pid, mishap);
	AUTO_FREE char *said = file_read(AT_FDCWD, "said", NULL);
	bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
	bool refused = (kind->may_vanish || mishap == TARGET_ENDS) && WEXITSTATUS(status) == 1 &&
		       (strstr(said, "ended") || strstr(said, "No such process"));

	if (mishap != TARGET_ENDS)
		check_released(target);
	if (status && !killed && !refused)
		fail_msg("pcap ended with status %#x: %s", status, said);
	/* After dropping its bulk writes, the stand-in leaves a file that means nothing. */
	if (refused)
		assert_true(access(way->file, F_OK));
	else if (mishap != KILLED_AT_STEP && (!status || !access(way->file, F_OK)))
		check_snapshot(kind, way, said ?: "");
	unlink(way->file);
	unlink("said");
	tally.refused += refused;
	return killed;
}

static void report(void)
{
	print_message("so far: %u captures, %u killed; snapshots: %u whole, %u marked partial; %u "
		      "frozen, %u pre-copied, %u forked; %u refused, as the program had ended\n",
		      tally.captures, tally.killed, tally.whole, tally.partial, tally.frozen,
		      tally.pre_copied, tally.forked, tally.refused);
}

#define WAYS                                                                                       \
	{                                                                                          \
		{ "", "snap.core" }, { "--freeze", "snap.core" }, { "", "snap.core" },             \
			{ "--stacks-only", "snap.core" }, { "", "snap.zst" },                      \
	}

/* A kill that comes too late is tried again, and not counted. */
static void capture_often(struct kind kind, struct target *target)
{
	struct way ways[] = WAYS;
	uint64_t pairs = MAX(setting("CAPTURES", 2000) * kind.share / SHARES / 2, 1);

	for (uint64_t i = 0, first = draw(COUNT_OF(ways)); i < pairs; i++) {
		struct way *way = &ways[(first + i) % COUNT_OF(ways)];

		capture_once(&kind, way, target, NONE);
		while (!capture_once(&kind, way, target, draw(2) ? KILLED_IN_TIME : KILLED_AT_STEP))
			continue;
		tally.captures += 2;
		tally.killed++;
	}
	report();
}

static void stress(struct kind kind)
{
	prepare();

	struct target target = start("%s", kind.command);

	capture_often(kind, &target);
	output_of("touch stop");
	finish(&target);
}

#define STRESS(name, ...)                                                                          \
	TEST(name)                                                                                 \
	{                                                                                          \
		stress((struct kind){ __VA_ARGS__ });                                              \
	}

/* Takes the shares of the three sizes. */
#define EACH_SIZE(name, scenarios, small, medium, large, ...)                                      \
	STRESS(name##_small, SMALL scenarios, small, __VA_ARGS__)                                  \
	STRESS(name##_medium, MEDIUM scenarios, medium, __VA_ARGS__)                               \
	STRESS(name##_large, LARGE scenarios, large, __VA_ARGS__)

EACH_SIZE(threads_start_and_end, "counters churn epoll", 2, 1, 1)
EACH_SIZE(forks, "counters forks epoll more-waits", 3, 1, 1)
EACH_SIZE(exec, "counters exec epoll", 2, 1, 1, .may_vanish = true)
EACH_SIZE(maps_and_unmaps, "counters remap", 2, 2, 2)
EACH_SIZE(queued_signals, "counters signals", 2, 1, 1)
EACH_SIZE(vector_registers, "counters registers", 1, 1, 2)
EACH_SIZE(restartable_sequences, "counters rseq", 1, 1, 1)
EACH_SIZE(blocking_calls, "counters more-waits epoll", 1, 2, 1)
EACH_SIZE(another_process_writes, "counting-child", 2, 1, 1, .has_other_writer = true)
STRESS(all_blocking_calls_small, SMALL "counters more-waits waits epoll", 3)
STRESS(all_blocking_calls_large, LARGE "counters more-waits waits epoll", 1)
STRESS(exec_at_once, "exec_loop", 2, .may_vanish = true, .has_no_counters = true)
STRESS(seccomp_large, LARGE "counters seccomp epoll", 1)

TEST(goroutines)
{
	need_program("go");
	output_of("GOCACHE=$TARGETS/go-cache go build -o goroutines "
		  "$SOURCE/tests/targets/goroutines.go");
	stress((struct kind){ "./goroutines", 1 });
}

static void stress_as_ordinary_user(const char *size)
{
	const char *user = geteuid() ? "" : AS_NOBODY;

	stress((struct kind){ text("%s%scounters remap more-waits epoll", user, size), 1, user });
}

TEST(an_ordinary_user_medium)
{
	stress_as_ordinary_user(MEDIUM);
}

TEST(an_ordinary_user_large)
{
	stress_as_ordinary_user(LARGE);
}

/* CGROUP names a group that is ours to divide, and has the memory controller for its children. */
TEST(near_a_memory_limit)
{
	const char *group = text("%s/pcap-stress", getenv("CGROUP") ?: "");

	if (!getenv("CGROUP")) {
		print_message("with no CGROUP, pcap is shown a stand-in for the limit\n");
		output_of("echo 'MemAvailable: 30000 kB' >fake");
		stress((struct kind){ "./hazard 260 counters epoll", 2,
				      "env FAKE=meminfo LD_PRELOAD=./interfere.so" });
		return;
	}
	output_of("mkdir -p %s && cd %s && echo 280M >$(ls memory.max memory.limit_in_bytes)",
		  group, group);
	stress((struct kind){
		text("sh -c 'echo $$ >%s/cgroup.procs && exec ./hazard 260 counters epoll'", group),
		2 });
	output_of("rmdir %s", group);
}

TEST(the_target_ends_meanwhile)
{
	struct way ways[] = WAYS;

	prepare();
	for (uint64_t i = 0; i < MAX(setting("CAPTURES", 2000) / 20, COUNT_OF(ways)); i++) {
		struct kind kind = { i % 3 == 0	  ? "./hazard 16 counters"
				     : i % 3 == 1 ? MEDIUM "counters"
						  : LARGE "counters" };
		struct target target = start("%s", kind.command);
		struct way *way = &ways[i % COUNT_OF(ways)];

		way->duration = (20 + i % 3 * 100) * MILLISECOND;
		capture_once(&kind, way, &target, TARGET_ENDS);
		discard(&target);
	}
	report();
}

/* `limited` is a command that takes a size in KiB, and runs the rest with that much room. */
static void run_out_of_room(const char *limited, const char *message)
{
	struct way ways[] = WAYS;

	prepare();

	struct target target = start("./hazard 260 counters more-waits epoll");

	for (uint64_t i = 0; i < MAX(setting("CAPTURES", 2000) / 80, COUNT_OF(ways)); i++) {
		const struct way *way = &ways[i % COUNT_OF(ways)];
		uint64_t room = *way->options == '-' && way->options[2] == 's' ? 64
				: strstr(way->file, "zst")		       ? 128
									       : 260 * KIB;
		struct outcome outcome = run(
			"mkdir -p small && %s %" PRIu64 " sh -c './pcap -p %d -o small/%s %s; "
			"status=$?; ls -A small; exit $status'",
			limited, 4 + early_moment(room - 4), target.pid, way->file, way->options);

		assert_fails(outcome, 1, message);
		assert_string_equal(outcome.out, "");
		check_released(&target);
	}
	finish(&target);
}

TEST(a_file_size_limit)
{
	run_out_of_room("sh -c 'prlimit --fsize=$(($0 * 1024)) \"$@\"'", "ulimit -f");
}

TEST(a_full_disk)
{
	skip_unless(!run("unshare -m true").status, "a mount namespace");
	run_out_of_room("unshare -m sh -c 'mount -t tmpfs -o size=$0k none small && \"$@\"'",
			"No space left");
}
