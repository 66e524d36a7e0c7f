#include "capture/linux/survivor.h"

#include "capture/linux/procfs.h"
#include "lib/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Out of the reach of `pkill pcap`. */
#define SURVIVOR_NAME "snapshot-tracer"
/* For the frames of the thread that lends its stack. */
#define LENDER_ROOM (16 * KIB)

struct survivor {
	const struct target *target;
	void (*body)(void *);
	void *argument;
	pid_t pcap;
	sem_t mortal;
	bool has_run;
};

static _Thread_local struct survivor *current;

void survivor_become_mortal(void)
{
	sigset_t faults;

	if (!current)
		return;
	sigemptyset(&faults);
	sigaddset(&faults, SIGBUS);
	sigaddset(&faults, SIGSEGV);
	pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
	if (getpid() != current->pcap) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (getppid() != current->pcap)
			_exit(EXIT_FAILURE);
	}
	sem_post(&current->mortal);
}

static bool descends_from(pid_t pid, pid_t ancestor)
{
	struct task_stat stat;

	for (; pid && pid != ancestor; pid = (pid_t)stat.parent) {
		AUTO_CLOSE directory = proc_open(pid);

		if (!proc_task_stat(directory, pid, &stat))
			return false;
	}
	return pid;
}

/* Yama may let pcap trace its own children, which are not the survivor's. */
static bool is_left_to_pcap(const struct survivor *survivor)
{
	AUTO_CLOSE memory = openat(survivor->target->directory, "mem", O_RDONLY | O_CLOEXEC);

	return memory < 0 && descends_from(survivor->target->pid, survivor->pcap);
}

static int live_apart(void *argument)
{
	struct survivor *survivor = argument;

	survivor->has_run = !is_left_to_pcap(survivor);
	setpgid(0, 0);
	prctl(PR_SET_NAME, SURVIVOR_NAME);
	if (survivor->has_run)
		survivor->body(survivor->argument);
	_exit(EXIT_SUCCESS);
}

/* It may have died holding a lock of ours. */
static void share_fate(int status)
{
	sigset_t none;

	if (WIFSIGNALED(status)) {
		signal(WTERMSIG(status), SIG_DFL);
		raise(WTERMSIG(status));
		sigemptyset(&none);
		pthread_sigmask(SIG_SETMASK, &none, NULL);
	}
	_exit(WEXITSTATUS(status) ?: EXIT_FAILURE);
}

/* As with vfork, this thread sleeps while the survivor uses its stack and thread-locals. */
static void *lend(void *argument)
{
	struct survivor *survivor = current = argument;
	uintptr_t stack = ((uintptr_t)__builtin_frame_address(0) - LENDER_ROOM) & ~(uintptr_t)15;
	pid_t child =
		clone(live_apart, (void *)stack,
		      CLONE_VM | CLONE_VFORK | CLONE_FILES | CLONE_FS | CLONE_SIGHAND, survivor);
	int status = 0;

	if (child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)) == child && status)
		share_fate(status);
	if (!survivor->has_run)
		survivor->body(survivor->argument);
	return NULL;
}

/* Ctrl-C waits until the survivor is mortal, so that the target is free when pcap has ended. */
struct error *survivor_run(const struct target *target, void (*body)(void *), void *argument)
{
	struct survivor survivor = { target, body, argument, getpid() };
	sigset_t blocked, before;
	pthread_t lender;

	sem_init(&survivor.mortal, 0, 0);
	sigfillset(&blocked);
	pthread_sigmask(SIG_BLOCK, &blocked, &before);

	int cause = pthread_create(&lender, NULL, lend, &survivor);

	if (!cause) {
		TEMP_FAILURE_RETRY(sem_wait(&survivor.mortal));
		/* Ctrl-Z waits for the end, since it could leave the target stopped. */
		blocked = before;
		sigaddset(&blocked, SIGTSTP);
		sigaddset(&blocked, SIGTTIN);
		sigaddset(&blocked, SIGTTOU);
		pthread_sigmask(SIG_SETMASK, &blocked, NULL);
		pthread_join(lender, NULL);
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	sem_destroy(&survivor.mortal);
	errno = cause;
	return cause ? error_system("cannot start a thread") : NULL;
}
