/* A thread for each way to wait in the C library or the kernel. It prints who holds what. */
#include "common.h"

#include <fcntl.h>
#include <semaphore.h>
#include <sys/file.h>
#include <sys/wait.h>

pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER, guard = PTHREAD_MUTEX_INITIALIZER, robust,
		priority;
pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER, shared = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t never = PTHREAD_COND_INITIALIZER;
pthread_barrier_t gate;
pthread_spinlock_t spin;
sem_t empty;
static pthread_mutex_t *in_heap;
static pthread_t holder;
static sem_t held;
static int from_child[2], to_child[2];
static pid_t child;
static FILE *stream;
static const struct timespec far_off = { INT32_MAX };

static void *hold(void *unused)
{
	pthread_mutex_lock(&plain);
	pthread_mutex_lock(&robust);
	pthread_mutex_lock(&priority);
	pthread_mutex_lock(in_heap);
	flockfile(stream);
	pthread_rwlock_wrlock(&written);
	pthread_rwlock_rdlock(&shared);
	pthread_spin_lock(&spin);
	sem_post(&held);
	pause();
	return unused;
}

static int open_file(const char *name)
{
	return open(name, O_RDWR | O_CREAT, 0600);
}

static void lock_range(void)
{
	fcntl(open_file("range"), F_SETLKW, &(struct flock){ .l_type = F_WRLCK });
}

static char bulk[MEGABYTE];

static void fill_pipe(void)
{
	while (write(to_child[1], bulk, sizeof(bulk)) > 0)
		continue;
}

/* clang-format off */
#define WAITERS(X) \
	X(mutex, pthread_mutex_lock(&plain)) \
	X(timed_mutex, pthread_mutex_timedlock(&plain, &far_off)) \
	X(robust_mutex, pthread_mutex_lock(&robust)) \
	X(priority_mutex, pthread_mutex_lock(&priority)) \
	X(heap_mutex, pthread_mutex_lock(in_heap)) \
	X(printer, fputs("text", stream)) \
	X(reader, pthread_rwlock_rdlock(&written)) \
	X(writer, pthread_rwlock_wrlock(&written)) \
	X(after_reader, pthread_rwlock_wrlock(&shared)) \
	X(condition, (pthread_mutex_lock(&guard), pthread_cond_wait(&never, &guard))) \
	X(semaphore, sem_wait(&empty)) \
	X(barrier, pthread_barrier_wait(&gate)) \
	X(joiner, pthread_join(holder, NULL)) \
	X(pipe_reader, read(from_child[0], bulk, 1)) \
	X(pipe_writer, (fill_pipe(), 0)) \
	X(whole_file, flock(open_file("whole"), LOCK_EX)) \
	X(file_range, (lock_range(), 0)) \
	X(parent, waitpid(child, NULL, 0)) \
	X(any_child, wait(NULL)) \
	X(sleeper, sleep(100000)) \
	X(spinner, pthread_spin_lock(&spin))

#define DEFINE(name, call) static void *name(void *unused) { KEEP(call); return unused; }
#define START(name, call) pthread_setname_np(start_thread(name, NULL), #name);
WAITERS(DEFINE)
/* clang-format on */

static void start_child(void)
{
	CHECK(!pipe(from_child) && !pipe(to_child));
	if (!(child = fork())) {
		prctl(PR_SET_NAME, "helper");
		prctl(PR_SET_PDEATHSIG, 9);
		flock(open_file("whole"), LOCK_EX);
		lock_range();
		CHECK(write(from_child[1], "", 1) == 1);
		pause();
	}
	CHECK(read(from_child[0], bulk, 1) == 1);
	close(from_child[1]);
	close(to_child[0]);
}

static void make_mutex(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int), int value)
{
	pthread_mutexattr_t attributes;

	CHECK(!pthread_mutexattr_init(&attributes) && !set(&attributes, value) &&
	      !pthread_mutex_init(mutex, &attributes));
}

int main(void)
{
	start_child();
	in_heap = (pthread_mutex_t *)(map_memory(64 * PAGE, MAP_PRIVATE) + 32 * PAGE);
	stream = fopen("/dev/null", "w");
	make_mutex(&robust, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
	make_mutex(&priority, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
	pthread_barrier_init(&gate, NULL, 2);
	pthread_spin_init(&spin, 0);
	sem_init(&empty, 0, 0);
	sem_init(&held, 0, 0);
	pthread_setname_np(holder = start_thread(hold, NULL), "holder");
	sem_wait(&held);
	WAITERS(START)
	printf("%d\n", child);
	usleep(50000);
	stay_until_released();
}
