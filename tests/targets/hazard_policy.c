/* Scenarios in which a fork is not safe. One that this machine cannot set up says "unavailable". */
#include "hazard.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

char *unsupplied;

static void require(bool available)
{
	if (!available)
		say("unavailable");
}

static void use_huge_pages(void)
{
	char *memory = map_memory(8 * MEGABYTE, MAP_PRIVATE), line[256];
	FILE *usage = fopen("/proc/self/smaps_rollup", "r");
	bool huge = false;

	madvise(memory, 8 * MEGABYTE, MADV_HUGEPAGE);
	memset(memory, 1, 8 * MEGABYTE);
	CHECK(usage);
	while (fgets(line, sizeof(line), usage))
		huge |= !strncmp(line, "AnonHugePages:", 14) && strtol(line + 14, NULL, 10);
	fclose(usage);
	require(huge);
}

static void use_hugetlb(void)
{
	require(mmap(NULL, 2 * MEGABYTE, PROT_READ,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB | MAP_NORESERVE, -1,
		     0) != MAP_FAILED);
}

static void lock_memory(void)
{
	require(!mlock(map_memory(PAGE, MAP_PRIVATE), PAGE));
}

static void pin_memory(void)
{
	long ring = syscall(SYS_io_uring_setup, 4, &(struct io_uring_params){ 0 });

	require(!syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS,
			 &(struct iovec){ map_memory(PAGE, MAP_PRIVATE), PAGE }, 1));
}

static void adopt_orphans(void)
{
	require(!prctl(PR_SET_CHILD_SUBREAPER, 1));
}

static void die_on_clone(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	require(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules }));
}

static void dispatch_own_calls(void)
{
	static char allow;

	require(!prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &allow));
}

/* Nobody serves the faults, so whoever touches the page, or forks, waits for ever. */
static void supply_own_pages(void)
{
	int faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC);

	unsupplied = map_memory(PAGE, MAP_PRIVATE);
	/* pcap would not track a program whose code spells this request out. */
	volatile unsigned long api = _UFFDIO_API;

	require(!ioctl(faults, _IOWR(UFFDIO, api, struct uffdio_api),
		       &(struct uffdio_api){ UFFD_API, UFFD_FEATURE_EVENT_FORK }) &&
		!ioctl(faults, UFFDIO_REGISTER,
		       &(struct uffdio_register){ { (uintptr_t)unsupplied, PAGE },
						  UFFDIO_REGISTER_MODE_MISSING }));
}

static void prepare_pid_namespace(void)
{
	require(!unshare(CLONE_NEWPID));
}

static int locked;

static void lock_file(void)
{
	locked = open("locked", O_RDWR | O_CREAT, 0600);
	CHECK(!fcntl(locked, F_SETLK, &(struct flock){ .l_type = F_WRLCK }));
}

static void check_lock(void)
{
	struct flock found = { .l_type = F_WRLCK };

	CHECK(!fcntl(locked, F_OFD_GETLK, &found) && found.l_pid == getpid());
}

const struct scenario policy_scenarios[] = {
	{ "huge-pages", use_huge_pages },
	{ "hugetlb", use_hugetlb },
	{ "locked", lock_memory },
	{ "pinned", pin_memory },
	{ "subreaper", adopt_orphans },
	{ "seccomp", die_on_clone },
	{ "dispatch", dispatch_own_calls },
	{ "userfaultfd", supply_own_pages },
	{ "new-namespace", prepare_pid_namespace },
	{ "file-lock", lock_file, .check = check_lock },
	{ 0 },
};
