#include "capture/linux/tracking.h"

#include "capture/linux/helper.h"
#include "capture/linux/pages.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Older headers lack these. */
#define PIDFD_OPEN_SYSCALL 434
#define PIDFD_GETFD_SYSCALL 438
#define USER_MODE_ONLY 1 /* which needs no privilege */
#define PROTECT_MODE (1 << 1)
#define PROTECT_UNPOPULATED (1 << 13)
#define PROTECT_ASYNCHRONOUSLY (1 << 15)

static bool enable(int tracking)
{
	struct uffdio_api api = { UFFD_API, PROTECT_UNPOPULATED | PROTECT_ASYNCHRONOUSLY };

	return !ioctl(tracking, UFFDIO_API, &api);
}

bool tracking_is_available(void)
{
	AUTO_CLOSE own = (int)syscall(SYS_userfaultfd, O_CLOEXEC | USER_MODE_ONLY);

	return enable(own);
}

/* A userfaultfd serves the address space that opened it, whoever holds it later. */
static long open_and_take(const struct script *script, pid_t helper)
{
	long theirs = helper_call(
		script, (struct cpu_syscall){ SYS_userfaultfd, .arguments = { USER_MODE_ONLY } });
	AUTO_CLOSE handle = (int)syscall(PIDFD_OPEN_SYSCALL, helper, 0);

	return theirs < 0 ? theirs : syscall(PIDFD_GETFD_SYSCALL, handle, theirs, 0);
}

static bool is_userfaultfd(int fd)
{
	AUTO_FREE char *name = must_format("/proc/self/fd/%d", fd);
	AUTO_FREE char *link = proc_link(AT_FDCWD, name);

	return text_equal(link, "anon_inode:[userfaultfd]");
}

struct error *tracking_open(const struct target *target, const struct loan *loan,
			    const struct thread *thread, int *ret)
{
	struct errand errand = { open_and_take };
	struct error *error = helper_run(target, loan, thread, &errand);

	*ret = (int)MAX(errand.result, -1);
	if (error || !is_userfaultfd(*ret) || !enable(*ret)) {
		close_pointee(ret);
		*ret = -1;
	}
	return error;
}

bool tracking_add(int tracking, const struct region *region)
{
	struct range range = region->mapping.range;
	struct uffdio_register request = { { range.start, range_size(range) }, PROTECT_MODE };

	return !ioctl(tracking, UFFDIO_REGISTER, &request);
}

/* To add it again changes nothing, but fails if the one who tracks it is someone else. */
bool tracking_covers(int tracking, const struct target *target, const struct region *region)
{
	return pages_are_tracked(target->pagemap, region->mapping.range.start) &&
	       tracking_add(tracking, region);
}
