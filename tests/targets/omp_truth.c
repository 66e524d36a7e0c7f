/*
 * Brings an OpenMP runtime to a known state, and prints what the omp_* calls say about it, as the
 * rows that tests/support/openmp.c expects from its queries.
 */
#include "omp_common.h"

#include <sys/syscall.h>

int x, y, z;

static long tid(void)
{
	return syscall(SYS_gettid);
}

static NOINLINE void report_thread(const char *function, int line)
{
	static const char *const kinds[] = { "", "static", "dynamic", "guided", "auto" };
	omp_sched_t kind;
	int chunk;

	omp_get_schedule(&kind, &chunk);
	printf("thread %ld %d %d %d %d %s:%d\n", tid(), omp_get_thread_num(), omp_get_num_threads(),
	       omp_get_level(), omp_get_active_level(), function, line);
	for (int level = 0; level <= omp_get_level(); level++)
		printf("ancestor %ld %d %d\n", tid(), level, omp_get_team_size(level));
	printf("icv %ld dyn-var %d\n", tid(), omp_get_dynamic());
	printf("icv %ld nthreads-var %d\n", tid(), omp_get_max_threads());
	printf("icv %ld default-device-var %d\n", tid(), omp_get_default_device());
	printf("icv %ld thread-num-var %d\n", tid(), omp_get_thread_num());
	printf("icv %ld thread-limit-var %d\n", tid(), omp_get_thread_limit());
	printf("icv %ld max-active-levels-var %d\n", tid(), omp_get_max_active_levels());
	printf("icv %ld bind-var %d\n", tid(), (int)omp_get_proc_bind());
	printf("icv %ld final-task-var %d\n", tid(), omp_in_final());
	printf("icv %ld run-sched-var %s,%d\n", tid(), kinds[kind & 7], chunk);
}

static void rest(const char *function, int line)
{
	report_thread(function, line);
	park();
}

#define REST(line) rest(__func__, line)
/* clang-format off */
#define REGION(clauses, body) { enum { here = __LINE__ }; OMP(parallel clauses) { body; } }
/* clang-format on */

static NOINLINE void one_thread_regions(void)
{
	REGION(num_threads(1), REST(here))
}

static NOINLINE void inner_team(void)
{
	omp_set_num_threads(2);
	omp_set_schedule(omp_sched_guided, 5);
	REGION(, omp_set_default_device(omp_get_thread_num() + 2); REST(here))
}

static NOINLINE void member(int line)
{
	switch (omp_get_thread_num()) {
	case 0:
		omp_set_dynamic(1);
		omp_set_num_threads(9);
		rest("nested", line);
		break;
	case 1:
		inner_team();
		break;
	case 2:
		one_thread_regions();
		break;
	default:
		omp_set_schedule(omp_sched_static, 0);
		rest("nested", line);
	}
}

static NOINLINE void nested(void)
{
	announce_after(5);
	REGION(num_threads(4), member(here))
}

/* libomp has one team for all of these. */
static NOINLINE void descend(int levels)
{
	REGION(num_threads(1), if (levels > 1) descend(levels - 1); else REST(here))
}

static NOINLINE void idle(void)
{
	announce_after(1);
	REGION(num_threads(4), if (omp_get_thread_num()) printf("idle %ld\n", tid()))
	rest("", 0);
}

/* The tasks are told apart by their lines. */
static void expect(const char *function, int line, const char *state, long thread, int parent)
{
	printf("task %s:%d %s %ld %d\n", function, line, state, thread, parent);
}

static void expect_edge(int task, int predecessor, const char *object)
{
	printf("edge %d %d %s\n", task, predecessor, object);
}

/* clang-format off */
#define TASK(name, state, thread, parent, clauses, body) \
	const int name = __LINE__; expect(__func__, name, state, thread, parent); \
	OMP(task clauses) { body; }

static NOINLINE void with_dependencies(int region)
{
	TASK(writer, "running", tid(), region, depend(out: x), rest("tasks", region))
	TASK(reader, "blocked", 0, region, depend(in: x), KEEP(x))
	TASK(copier, "blocked", 0, region, depend(in: x) depend(out: y), y = x)
	TASK(last, "blocked", 0, region, depend(in: y), KEEP(y))
	expect_edge(reader, writer, "x");
	expect_edge(copier, writer, "x");
	expect_edge(last, copier, "y");
	OMP(taskwait)
}

static NOINLINE void innermost(int region, int parent)
{
	TASK(plain, "queued", 0, parent, , KEEP(x))
	TASK(urgent, "queued", 0, parent, priority(2), KEEP(y))
	TASK(first, "queued", 0, parent, depend(inout: z), z += 1)
	TASK(second, "blocked", 0, parent, depend(inout: z), z += 2)
	TASK(third, "blocked", 0, parent, depend(inout: z), z += 3)
	expect_edge(second, first, "z");
	expect_edge(third, second, "z");
	TASK(leaf, "running", tid(), parent, if(0) final(1), omp_set_num_threads(7); rest("tasks", region))
	KEEP(plain + urgent + leaf);
}

static NOINLINE void waiting_for_child(int region, int parent)
{
	TASK(child, "suspended", tid(), parent, , innermost(region, child))
	OMP(taskwait)
}

static NOINLINE void waiting_for_group(int region, int parent)
{
	OMP(taskgroup)
	{
		TASK(member, "suspended", tid(), parent, , waiting_for_child(region, member))
	}
}

static NOINLINE void task_member(int region)
{
	if (omp_get_thread_num() == 0) {
		TASK(undeferred, "suspended", tid(), region, if(0), waiting_for_group(region, undeferred))
	} else {
		with_dependencies(region);
	}
}
/* clang-format on */

static NOINLINE void tasks(void)
{
	announce_after(2);
	REGION(num_threads(2), task_member(here))
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	omp_set_nested(1); /* libgomp before 11 needs it */
	omp_set_max_active_levels(3);
	omp_set_default_device(1);
	printf("process cancel-var %d\n", omp_get_cancellation());
	printf("process max-task-priority-var %d\n", omp_get_max_task_priority());
	if (!strcmp(argv[1], "nested"))
		nested();
	if (!strcmp(argv[1], "idle"))
		idle();
	if (!strcmp(argv[1], "tasks"))
		tasks();
	announce_after(1);
	descend(3);
}
