/* Ways for an OpenMP program to hang or crash. The argument names one, or is the size of a team
 * after a fork. */
#include "omp_common.h"

#include <signal.h>
#include <sys/wait.h>

omp_lock_t left, right;
static omp_nest_lock_t nestable;
static int holding;
static volatile bool forever = true;

static void meet(int count)
{
	raise_flag(&holding);
	await(&holding, count);
	count_ready();
}

/* Each of these is run by every thread of a team of four. */

static void locks(int me)
{
	if (me == 1) {
		omp_set_lock(&left);
		meet(2);
		omp_set_lock(&right);
	} else if (me == 2) {
		omp_set_lock(&right);
		meet(2);
		omp_set_lock(&left);
	}
	KEEP(me);
}

static void heap_locks(int me)
{
	static omp_lock_t *forks;

#pragma omp single
	{
		/* On a page that a snapshot of stacks has no other reason to keep. */
		char *pages = calloc(5, PAGE);

		forks = (omp_lock_t *)(pages + 2 * PAGE);
		for (int i = 0; i < 4; i++)
			omp_init_lock(&forks[i]);
	}
	omp_set_lock(&forks[me]);
	meet(4);
	omp_set_lock(&forks[(me + 1) % 4]);
	omp_unset_lock(&forks[(me + 1) % 4]);
	omp_unset_lock(&forks[me]);
}

static NOINLINE void enter_alpha(void)
{
#pragma omp critical(alpha)
	say("in alpha");
}

static NOINLINE void enter_unnamed(void)
{
#pragma omp critical
	say("in the unnamed one");
}

static void criticals(int me)
{
	if (me == 1) {
#pragma omp critical(alpha)
		{
			meet(2);
			enter_unnamed();
		}
	} else if (me == 2) {
#pragma omp critical
		{
			meet(2);
			enter_alpha();
		}
	}
}

static void nest_lock(int me)
{
	if (me == 3) {
		omp_set_nest_lock(&nestable);
		omp_set_nest_lock(&nestable);
		raise_flag(&holding);
		park();
	}
	await(&holding, 1);
	if (me == 1) {
		count_ready();
		omp_set_nest_lock(&nestable);
	}
}

static void lock_across_barrier(int me)
{
	if (me == 2) {
		omp_set_lock(&left);
		meet(1);
#pragma omp barrier
		omp_unset_lock(&left);
		return;
	}
	if (me == 1) {
		await(&holding, 1);
		count_ready();
		omp_set_lock(&left);
		omp_unset_lock(&left);
	}
#pragma omp barrier
	KEEP(me);
}

static void locks_twice(int me)
{
	if (me == 1) {
		omp_set_lock(&left);
		count_ready();
		count_ready();
		omp_set_lock(&left);
	}
	KEEP(me);
}

static NOINLINE void let_go(omp_lock_t *const *guard)
{
	omp_unset_lock(*guard);
	KEEP(0);
}

static NOINLINE void take_hold(omp_lock_t **guard, omp_lock_t *lock)
{
	omp_set_lock(*guard = lock);
	KEEP(0);
}

/* As C++ does with a guard's constructor and destructor. */
static void guards(int me)
{
	omp_lock_t *outer, *inner;

	if (me == 1 || me == 2) {
		take_hold(&outer, me == 1 ? &left : &right);
		meet(2);
		take_hold(&inner, me == 1 ? &right : &left);
		let_go(&inner);
		let_go(&outer);
	}
}

/* Thread 1 has passed omp_set_lock, and thread 2 has the lock; no function shows either. */
static void hidden_holder(int me)
{
	static void (*volatile set)(omp_lock_t *) = omp_set_lock,
					       (*volatile unset)(omp_lock_t *) = omp_unset_lock;

	if (me == 1) {
		omp_set_lock(&left);
		unset(&left);
		raise_flag(&holding);
		park();
	} else if (me == 2) {
		await(&holding, 1);
		set(&left);
		raise_flag(&holding);
		park();
	} else if (me == 3) {
		await(&holding, 2);
		omp_set_lock(&left);
	}
	KEEP(me);
}

static void mismatch(int me)
{
	if (me < 2)
		count_ready();
	if (me == 1) {
#pragma omp barrier
	}
}

static NOINLINE void compute(void)
{
	count_ready();
	count_ready();
	while (forever)
		__builtin_ia32_pause(); /* which is no wait that a runtime knows */
}

static void straggler(int me)
{
	if (me == 2)
		compute();
#pragma omp barrier
	KEEP(me);
}

static int linger(void *unused)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	count_ready();
	park();
	return unused != NULL;
}

/* As a read from a dead file server does, a vfork sleeps where pcap cannot stop it. */
static void stuck(int me)
{
	static char stack[16 * PAGE];

	if (me == 2)
		clone(linger, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
}

static void late_leader(int me)
{
	if (me == 0) {
		count_ready();
		park();
	}
}

/* Returns once another thread has taken the task. */
static void hand_out_task(void)
{
#pragma omp task
	{
		raise_flag(&holding);
		park();
	}
	await(&holding, 1);
	count_ready();
}

static void taskwait(int me)
{
	if (me != 1)
		return;
	hand_out_task();
#pragma omp taskwait
	KEEP(me);
}

static void taskgroup(int me)
{
	if (me != 1)
		return;
#pragma omp taskgroup
	hand_out_task();
	KEEP(me);
}

static void last_task(int me)
{
	if (me == 1)
		hand_out_task();
}

static void ordered(int me)
{
#pragma omp for ordered schedule(static, 1)
	for (int i = 0; i < 4; i++) {
		if (!me)
			count_ready();
#pragma omp ordered
		park();
	}
}

static NOINLINE void use_stack(void)
{
	volatile char large[3 * MEGABYTE];

	large[0] = 1;
	KEEP(large);
}

static void overflow(int me)
{
	if (me == 3) /* the last thread's stack is the lowest */
		use_stack();
#pragma omp barrier
}

static NOINLINE void write_through(int *volatile pointer)
{
	*pointer = 1; /* the crash */
}

static void crash(int me)
{
	if (me == 2) {
		usleep(50000);
		write_through((int *)16);
	}
#pragma omp barrier
}

static void nothing(int me)
{
	KEEP(me);
}

static NOINLINE void run_team(void (*body)(int), int size)
{
#pragma omp parallel num_threads(size)
	{
		body(omp_get_thread_num());
		KEEP(body);
	}
}

static void fork_and_go_on(int size)
{
	run_team(nothing, 4);

	pid_t child = fork();

	if (!child) {
		prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
		run_team(nothing, size);
		_exit(0);
	}
	printf("%d\n", child);
	announce_after(0);
	waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
	/* clang-format off */
#define WAY(name) { #name, name }
	static const struct {
		const char *name;
		void (*body)(int);
	} ways[] = {
		WAY(locks), WAY(heap_locks), WAY(guards), WAY(criticals), WAY(nest_lock),
		WAY(lock_across_barrier), WAY(locks_twice), WAY(hidden_holder), WAY(mismatch),
		WAY(straggler), WAY(stuck), WAY(late_leader), WAY(taskwait), WAY(taskgroup),
		WAY(last_task), WAY(ordered), WAY(overflow), WAY(crash),
	};
	/* clang-format on */

	CHECK(argc == 2);
	omp_init_lock(&left);
	omp_init_lock(&right);
	omp_init_nest_lock(&nestable);
	for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++) {
		if (!strcmp(argv[1], ways[i].name)) {
			announce_after(2);
			run_team(ways[i].body, 4);
		}
	}
	fork_and_go_on((int)strtol(argv[1], NULL, 10));
}
