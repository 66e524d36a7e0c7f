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

#define LARGE "./hazard 260 "
#define SMALL "./hazard 1 "
#define COUNTERS 256
#define SHARES 40 /* of all the kinds of target together */
#define MOST_STEPS 512

struct way {
	const char *options, *file;
	uint64_t duration; /* the last time that it ran to the end */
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
	unsigned captures, killed, whole, partial, refused, frozen;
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

/* Short times and early steps are the likelier, since that is when the most happens. */
static uint64_t early_moment(uint64_t limit)
{
	return draw(1 + (limit >> draw(4)));
}

/* Returns pcap's wait status, once all that it started has ended too. */
static int run_pcap(const struct kind *kind, struct way *way, pid_t target, enum mishap mishap)
{
	const char *step = mishap != KILLED_AT_STEP
				   ? ""
				   : text("env LD_PRELOAD=./interfere.so KILL_AT=%" PRIu64,
					  1 + early_moment(MOST_STEPS));
	int alive[2], status = 0;

	assert_false(pipe(alive));

	uint64_t start = clock_now();
	pid_t pcap = start_pcap(text("%s %s", kind->prefix ?: "", step), way, target);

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
	return status;
}

static void check_released(struct target *target)
{
	const char *status = text("/proc/%d/status", target->pid);

	if (!run("grep -q '^State:.Z' %s && grep -q '^Threads:.1$' %s", status, status).status)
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
	print_message(
		"so far: %u captures, %u killed; of the snapshots, %u whole and consistent, %u "
		"marked partial, %u by freezing; %u refused as the program had ended\n",
		tally.captures, tally.killed, tally.whole, tally.partial, tally.frozen,
		tally.refused);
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

STRESS(threads_start_and_end, SMALL "counters churn epoll", 3)
STRESS(threads_start_and_end_large, LARGE "counters churn epoll", 1)
STRESS(forks, SMALL "counters forks epoll more-waits", 3)
STRESS(forks_large, LARGE "counters forks epoll", 1)
STRESS(exec, SMALL "counters exec epoll", 2, .may_vanish = true)
STRESS(exec_at_once, "exec_loop", 2, .may_vanish = true, .has_no_counters = true)
STRESS(exec_large, LARGE "counters exec epoll", 1, .may_vanish = true)
STRESS(maps_and_unmaps, SMALL "counters remap", 2)
STRESS(maps_and_unmaps_large, LARGE "counters remap", 2)
STRESS(queued_signals, SMALL "counters signals", 2)
STRESS(queued_signals_large, LARGE "counters signals", 1)
STRESS(vector_registers, SMALL "counters registers", 1)
STRESS(vector_registers_large, LARGE "counters registers", 2)
STRESS(restartable_sequences_large, LARGE "counters rseq", 1)
STRESS(blocking_calls, SMALL "counters more-waits waits epoll", 6)
STRESS(blocking_calls_large, LARGE "counters more-waits waits epoll", 2)
STRESS(seccomp_large, LARGE "counters seccomp epoll", 1)
STRESS(another_process_writes, SMALL "counting-child", 2, .has_other_writer = true)
STRESS(another_process_writes_large, LARGE "counting-child", 1, .has_other_writer = true)

TEST(goroutines)
{
	need_program("go");
	output_of("GOCACHE=$TARGETS/go-cache go build -o goroutines "
		  "$SOURCE/tests/targets/goroutines.go");
	stress((struct kind){ "./goroutines", 1 });
}

TEST(an_ordinary_user)
{
	const char *user = geteuid() ? "" : AS_NOBODY;

	stress((struct kind){ text("%s" LARGE "counters remap more-waits epoll", user), 2, user });
}

/* CGROUP names a group that is ours to divide, and has the memory controller for its children. */
TEST(near_a_memory_limit)
{
	const char *group = text("%s/pcap-stress", getenv("CGROUP") ?: "");

	if (!getenv("CGROUP")) {
		print_message("with no CGROUP, pcap is shown a stand-in for the limit\n");
		output_of("echo 'MemAvailable: 30000 kB' >fake");
		stress((struct kind){ LARGE "counters epoll", 1,
				      "env FAKE=meminfo LD_PRELOAD=./interfere.so" });
		return;
	}
	output_of("mkdir -p %s && cd %s && echo 280M >$(ls memory.max memory.limit_in_bytes)",
		  group, group);
	stress((struct kind){
		text("sh -c 'echo $$ >%s/cgroup.procs && exec " LARGE "counters epoll'", group),
		1 });
	output_of("rmdir %s", group);
}

TEST(the_target_ends_meanwhile)
{
	struct way ways[] = WAYS;

	prepare();
	for (uint64_t i = 0; i < MAX(setting("CAPTURES", 2000) / 20, COUNT_OF(ways)); i++) {
		struct kind kind = { i % 4 ? "./hazard 16 counters" : LARGE "counters" };
		struct target target = start("%s", kind.command);
		struct way *way = &ways[i % COUNT_OF(ways)];

		way->duration = (i % 4 ? 20 : 200) * MILLISECOND;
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

	struct target target = start(LARGE "counters more-waits epoll");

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
