#include "capture/job/job.h"

#include "capture/linux/procfs.h"
#include "capture/waiting.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"

#include <errno.h>

#include <sys/file.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Anyone can take the lock, so it must not keep pcap out for good. */
#define LOCK_PATIENCE (60 * SECOND)

/* Two that ran at once would each get some of the ranks. */
int job_lock(const struct job *job)
{
	int directory = proc_open(job->processes.items->pid);
	uint64_t deadline = clock_now() + LOCK_PATIENCE;

	while (flock(directory, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK && may_wait(deadline))
		usleep(10000);
	return directory;
}

/* A worker that is stuck may still have the descriptor. */
void job_unlock(int lock)
{
	flock(lock, LOCK_UN);
	close_pointee(&lock);
}

const char *job_host(void)
{
	static struct utsname system;

	uname(&system);
	return system.nodename;
}

char *job_absence(const struct job *job)
{
	return job->absent ? must_format("%zu of the ranks on %s had ended, or not yet started",
					 job->absent, job_host())
			   : NULL;
}
