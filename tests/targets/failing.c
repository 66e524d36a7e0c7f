/* failing STEP...: takes each step in turn; see main. `stage` counts them, and a handler spoils it.
 */
#include "common.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>

#define SPOILED (-1)

volatile int stage;
static int *volatile nowhere = (int *)64;
static volatile char *guarded;
static volatile bool forever = true;
static volatile sig_atomic_t counted;
static sigjmp_buf way_back;
static long amount;

static NOINLINE void *corrupt(void *unused)
{
	*nowhere = 1; /* the crash's line */
	return unused;
}

static NOINLINE void touch(volatile char *place)
{
	*place = 1; /* the touch's line */
}

static NOINLINE int recurse(int depth) /* NOLINT(misc-no-recursion) */
{
	volatile char room[512] = { (char)depth };

	return forever ? recurse(depth + 1) + room[0] : 0;
}

static NOINLINE void *give_up(void *unused)
{
	_exit((int)amount); /* the exit's line */
	return unused;
}

static NOINLINE void hang(void)
{
	while (forever)
		pause();
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *))
{
	static char own_stack[64 * PAGE];

	sigaltstack(&(stack_t){ own_stack, 0, sizeof(own_stack) }, NULL);
	sigaction(
		number,
		&(struct sigaction){ .sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_ONSTACK },
		NULL);
}

#define HANDLER(name)                                                                              \
	static void name(int number __attribute__((unused)),                                       \
			 siginfo_t *info __attribute__((unused)),                                  \
			 void *context __attribute__((unused)))

/* As Open MPI's and gfortran's do. */
HANDLER(raise_again)
{
	stage = SPOILED;
	signal(number, SIG_DFL);
	raise(number);
}

HANDLER(fault_again)
{
	stage = SPOILED;
	signal(number, SIG_DFL);
}

HANDLER(then_abort)
{
	stage = SPOILED;
	signal(SIGABRT, SIG_DFL);
	abort();
}

HANDLER(then_exit)
{
	stage = SPOILED;
	_exit(9);
}

HANDLER(then_hang)
{
	stage = SPOILED;
	say_ready();
	hang();
}

HANDLER(jump_back)
{
	siglongjmp(way_back, 1);
}

/* As a garbage collector's write barrier does. */
HANDLER(mend)
{
	if (info->si_addr != guarded)
		abort();
	mprotect(info->si_addr, PAGE, PROT_READ | PROT_WRITE);
}

HANDLER(count)
{
	counted++;
}

static void survive_by_mending(void)
{
	guarded = map_memory(PAGE, MAP_PRIVATE);
	handle(SIGSEGV, mend);
	for (long i = 0; i < amount; i++) {
		mprotect((void *)guarded, PAGE, PROT_NONE);
		touch(guarded);
	}
}

static void survive_by_jumping(void)
{
	handle(SIGSEGV, jump_back);
	for (volatile long i = 0; i < amount; i++)
		if (!sigsetjmp(way_back, true))
			touch((char *)8);
	signal(SIGSEGV, SIG_DFL);
}

/* Real-time signals queue, so none is lost by merging with another. */
static void count_signals(void)
{
	handle(SIGRTMIN, count);
	say_ready();
	while (getchar() != EOF || (errno == EINTR && !feof(stdin)))
		clearerr(stdin);
	CHECK(counted == amount);
	say("ok");
}

/* Children end all the while, and their SIGCHLD is ignored. */
static void *start_children(void *unused)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	/* A traced thread never runs if signals come faster than its tracer passes them on. */
	for (;; usleep(getenv("EMULATED") ? 20000 : 1000))
		kill(getpid(), SIGCHLD);
	return unused;
}

static void wait_through_ignored_signals(void)
{
	start_thread(start_children, NULL);
	CHECK(!epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, 100));
}

static void *idle(void *unused)
{
	return unused;
}

static void *sleep_on(void *unused)
{
	hang();
	return unused;
}

/* As the CUDA driver does when a kernel faults. */
static void fault_on_gpu(const char *library)
{
	int (*report_fault)(void) = dlsym(dlopen(library, RTLD_NOW), "report_fault");

	CHECK(report_fault && !report_fault());
}

static void install(const char *way)
{
	static const struct {
		const char *name;
		void (*handler)(int, siginfo_t *, void *);
	} handlers[] = { { "raise", raise_again }, { "refault", fault_again },
			 { "abort", then_abort },  { "exit", then_exit },
			 { "hang", then_hang },	   { "count", count } };
	int number = strchr(way, ':') ? (int)strtol(strchr(way, ':') + 1, NULL, 10) : SIGSEGV;

	for (size_t i = 0; i < sizeof(handlers) / sizeof(*handlers); i++)
		if (!strncmp(way, handlers[i].name, strlen(handlers[i].name)))
			handle(number, handlers[i].handler);
}

static void repeat(const char *step)
{
	for (long i = 0; i < amount; i++)
		if (*step == 't')
			pthread_join(start_thread(idle, NULL), NULL);
		else if (*step == 'r')
			raise(SIGUSR1);
		else
			start_thread(sleep_on, NULL);
}

#define STEP(name, ...)                                                                            \
	if (length == strlen(name) && !strncmp(step, name, length))                                \
	__VA_ARGS__

static void fail(const char *step, size_t length)
{
	STEP("crash", corrupt(NULL));
	STEP("crash-in-thread", pthread_join(start_thread(corrupt, NULL), NULL));
	STEP("stray", touch((char *)16));
	STEP("overflow", recurse(0));
	STEP("abort", abort());
	STEP("exit", give_up(NULL));
	STEP("exit-in-thread", pthread_join(start_thread(give_up, NULL), NULL));
	STEP("hang", hang());
}

static void act(const char *step, size_t length, const char *value)
{
	STEP("handler", install(value));
	STEP("mend", survive_by_mending());
	STEP("jump", survive_by_jumping());
	STEP("count", count_signals());
	STEP("epoll", wait_through_ignored_signals());
	STEP("threads", repeat(step));
	STEP("raise", repeat(step));
	STEP("sleepers", repeat(step));
	STEP("fill", prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0),
	     memset(map_memory((size_t)amount * MEGABYTE, MAP_PRIVATE), 1,
		    (size_t)amount * MEGABYTE));
	STEP("gpu", fault_on_gpu(value));
	STEP("ready", say_ready());
	STEP("read", KEEP(getchar()));
	STEP("user", printf("%d\n", geteuid()));
}

int main(int argc, char **argv)
{
	for (stage = 1; stage < argc; stage++) {
		const char *step = argv[stage];
		size_t length = strcspn(step, "=");
		const char *value = step + length + (step[length] == '=');

		amount = strtol(value, NULL, 10);
		fail(step, length);
		act(step, length, value);
	}
	return 0;
}
