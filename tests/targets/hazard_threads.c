/* Scenarios about what threads are doing when they are stopped or borrowed. */
#include "hazard.h"

#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/rseq.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <ucontext.h>

#ifdef __x86_64__
#include "hazard_x86_64.h"
#else
#include "hazard_arm.h"
#endif

static _Atomic long sent, received;
static pthread_t sender;

static void receive(int number)
{
	received += number == SIGRTMIN;
}

static void *send_signals(void *receiver)
{
	while (!done)
		if (sent - received < 50 &&
		    !pthread_sigqueue(*(pthread_t *)receiver, SIGRTMIN, (union sigval){ 0 }))
			sent++;
	return NULL;
}

static void start_signals(void)
{
	static pthread_t receiver;

	receiver = pthread_self();
	signal(SIGRTMIN, receive);
	sender = start_aside(send_signals, &receiver);
}

static void check_signals(void)
{
	pthread_join(sender, NULL);
	for (int i = 0; i < 5000 && received < sent; i++)
		usleep(1000);
	CHECK(sent > 0 && received == sent);
}

static int semaphores;

static long wait_on_ring(void)
{
	struct io_uring_params parameters = { .flags = IORING_SETUP_SQPOLL };
	long ring = syscall(SYS_io_uring_setup, 4, &parameters);

	return ring < 0 ? pause()
			: syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0);
}

static long wait_in(long kind)
{
	struct timespec hour = { 3600 };
	struct io_event event;
	aio_context_t context = 0;
	sigset_t wanted;
	int pair[2];

	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR2);
	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
	setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 3600 },
		   sizeof(struct timeval));
	switch (kind) {
	case 0:
		return epoll_wait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, -1);
	case 1:
		return epoll_pwait(epoll_create1(0), &(struct epoll_event){ 0 }, 1, 3600000,
				   &wanted);
	case 2:
		return sigtimedwait(&wanted, NULL, &hour);
	case 3:
		return recv(pair[0], pair, 1, 0);
	case 4:
		return read(pair[0], pair, 1);
	case 5:
		return semop(semaphores, &(struct sembuf){ 0, -1, 0 }, 1) && errno == EIDRM
			       ? pause()
			       : -1;
	case 6:
		return syscall(SYS_io_setup, 1, &context)
			       ? pause()
			       : syscall(SYS_io_getevents, context, 1, 1, &event, NULL);
	case 7:
		return nanosleep(&hour, NULL);
	case 8:
		return poll(NULL, 0, 3600000);
	default:
		return wait_on_ring();
	}
}

static void *wait_for_ever(void *kind)
{
	long result = wait_in(*(long *)kind);

	printf("harmed: wait %ld returned %ld\n", *(long *)kind, result);
	exit(1);
}

static void start_waits(void)
{
	static long kinds[] = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9 };

	semaphores = semget(IPC_PRIVATE, 1, 0600);
	for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++)
		start_aside(wait_for_ever, &kinds[i]);
	while (!others_are_asleep())
		usleep(1000);
}

static void end_waits(void)
{
	semctl(semaphores, 0, IPC_RMID);
}

static volatile int handled, interrupted;

static void handle(int number)
{
	handled += number == SIGUSR1;
}

/* Each SIGUSR1 must interrupt the wait once, and nothing else may. Only the wait unblocks it. */
static void count_interruptions(void)
{
	int watcher = epoll_create1(0);
	sigset_t one, during;

	sigemptyset(&one);
	sigaddset(&one, SIGUSR1);
	sigprocmask(SIG_BLOCK, &one, &during);
	signal(SIGUSR1, handle);
	epoll_ctl(watcher, EPOLL_CTL_ADD, STDIN_FILENO, &(struct epoll_event){ EPOLLIN });
	while (epoll_pwait(watcher, &(struct epoll_event){ 0 }, 1, -1, &during) < 0) {
		CHECK(++interrupted == handled);
		say("interrupted");
	}
	sigprocmask(SIG_UNBLOCK, &one, NULL);
}

static void sleep_an_hour(void)
{
	CHECK(!nanosleep(&(struct timespec){ 3600 }, NULL));
}

static void run_on_stack(char *stack, size_t size)
{
	ucontext_t caller, coroutine;

	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ stack, 0, size };
	coroutine.uc_link = &caller;
	makecontext(&coroutine, wait_until_done, 0);
	swapcontext(&caller, &coroutine);
}

/* The stack is tiny, and its neighbour lies right below it. */
static void run_beside_neighbour(char *both, size_t size)
{
	memset(both, 0x5a, size);
	run_on_stack(both + size - 1024, 1024);
	for (size_t i = 0; i < size - 1024; i++)
		CHECK(both[i] == 0x5a);
}

static void coroutine_on_main_stack(void)
{
	char both[64 * PAGE];

	run_beside_neighbour(both, sizeof(both));
}

static void coroutine_in_heap(void)
{
	run_beside_neighbour(map_memory(64 * PAGE, MAP_PRIVATE), 64 * PAGE);
}

static long per_cpu_counter;
static _Atomic long commits;
static pthread_t rival;

/* Spends nearly all its time between the load and the store of a restartable sequence. */
static void *count_in_sequence(void *unused)
{
	struct rseq *area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);

	while (!done) {
		commits += increment_in_sequence(area, &per_cpu_counter);
	}
	return unused;
}

static void race_in_sequence(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET((size_t)sched_getcpu(), &one);
	CHECK(__rseq_size && !sched_setaffinity(0, sizeof(one), &one));
	rival = start_aside(count_in_sequence, NULL);
	count_in_sequence(NULL);
}

static void check_sequence(void)
{
	pthread_join(rival, NULL);
	CHECK(commits > 0 && per_cpu_counter == commits);
}

static void *return_at_once(void *unused)
{
	return unused;
}

static void *start_threads_for_ever(void *unused)
{
	while (!done)
		pthread_join(start_thread(return_at_once, NULL), NULL);
	return unused;
}

static void start_churn(void)
{
	for (int i = 0; i < 4; i++)
		start_thread(start_threads_for_ever, NULL);
}

static void end_main_thread(void)
{
	pthread_exit(NULL);
}

static int wait_in_child(void *unused)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	while (!done)
		usleep(10000);
	return unused != NULL;
}

/* The parent of a vfork sleeps where no signal reaches it. */
static NOINLINE void stick_in_vfork(void)
{
	static char stack[16 * PAGE];

	CHECK(clone(wait_in_child, stack + sizeof(stack),
		    CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD, NULL) > 0);
}

const struct scenario thread_scenarios[] = {
	{ "idle" },
	{ "registers", .run = watch_registers },
	{ "signals", start_signals, .check = check_signals },
	{ "waits", start_waits, .check = end_waits },
	{ "interruptions", .run = count_interruptions },
	{ "sleeper", .run = sleep_an_hour, .changes_threads = true },
	{ "carved-coroutine", .run = coroutine_on_main_stack },
	{ "heap-coroutine", .run = coroutine_in_heap },
	{ "rseq", .run = race_in_sequence, .check = check_sequence },
	{ "churn", start_churn, .changes_threads = true },
	{ "no-main-thread", .run = end_main_thread, .changes_threads = true },
	{ "vfork", .run = stick_in_vfork, .has_children = true },
	{ 0 },
};
