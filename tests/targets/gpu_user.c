/*
 * Looks like a process that uses a GPU, with files for devices in a /dev of its own.
 *
 *   gpu_user LIBRARY DEVICE [WAY]...
 *
 * DEVICE may be "none". The ways:
 *   large     has enough memory to be forked
 *   unmapped  only opens the device
 *   nobody    gives up root
 *   hidden    has a /tmp of its own
 *   sigwait   takes SIGINT with sigwait
 *   pipe      serves the trigger pipe
 *   setenv    drops skip_abort from its environment
 */
#include "common.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>

#define NOBODY 65534
#define DEVICE_SIZE (4 * PAGE)

static char **ways;
static void *driver;
static int trigger;
char *shared_view, *private_view;
static _Atomic long beats;

static bool asked(const char *way)
{
	for (char **word = ways; *word; word++)
		if (!strcmp(*word, way))
			return true;
	return false;
}

static void make_own_dev(void)
{
	CHECK(!unshare(CLONE_NEWNS) && !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	CHECK(!mount("none", "/dev", "tmpfs", 0, NULL) && !mkdir("/dev/dri", 0755));
	if (asked("hidden"))
		CHECK(!mount("none", "/tmp", "tmpfs", 0, NULL));
}

/* It starts like a program, to tempt whatever looks for modules. */
static void open_device(const char *path)
{
	static char contents[DEVICE_SIZE] = "\177ELF";
	int fd = open(path, O_RDWR | O_CREAT, 0666);

	CHECK(write(fd, contents, DEVICE_SIZE) == DEVICE_SIZE);
	if (asked("unmapped"))
		return;
	shared_view = mmap(NULL, DEVICE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	private_view = mmap(NULL, DEVICE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
	CHECK(shared_view != MAP_FAILED && private_view != MAP_FAILED);
}

/* Any read through the process's page tables would have mapped a page in. */
static void check_untouched(const char *view)
{
	int pagemap = open("/proc/self/pagemap", O_RDONLY);
	uint64_t entry;

	for (size_t at = 0; view && at < DEVICE_SIZE; at += PAGE) {
		CHECK(pread(pagemap, &entry, 8, (off_t)((uintptr_t)(view + at) / PAGE * 8)) == 8);
		CHECK(!(entry >> 63));
	}
}

static void *beat(void *unused)
{
	for (;; beats++)
		usleep(1000);
	return unused;
}

static void *await_interrupt(void *signals)
{
	int number = 0;

	CHECK(!sigwait(signals, &number) && number != SIGINT);
	return NULL;
}

static void *serve_pipe(void *unused)
{
	int (*write_requested_dump)(void) = dlsym(driver, "write_requested_dump");

	for (char byte; read(trigger, &byte, 1) == 1;)
		write_requested_dump();
	return unused;
}

static void open_pipe(void)
{
	void (*expand_name)(char *, size_t, const char *) = dlsym(driver, "expand_name");
	char name[4096];

	expand_name(name, sizeof(name), getenv("CUDA_COREDUMP_PIPE") ?: "corepipe.cuda.%h.%p");
	CHECK(!mkfifo(name, 0600) && (trigger = open(name, O_RDWR)) >= 0);
	start_thread(serve_pipe, NULL);
}

static void set_up(void)
{
	static sigset_t interrupt;

	if (asked("large"))
		memset(map_memory(300 * MEGABYTE, MAP_PRIVATE), 1, 300 * MEGABYTE);
	if (asked("nobody"))
		CHECK(!setgroups(0, NULL) && !setgid(NOBODY) && !setuid(NOBODY) &&
		      !prctl(PR_SET_DUMPABLE, 1));
	if (asked("setenv"))
		setenv("CUDA_COREDUMP_GENERATION_FLAGS", "skip_global_memory", 1);
	if (asked("sigwait")) {
		sigaddset(&interrupt, SIGINT);
		sigprocmask(SIG_BLOCK, &interrupt, NULL);
		start_thread(await_interrupt, &interrupt);
	}
	if (asked("pipe"))
		open_pipe();
	start_thread(beat, NULL);
}

int main(int argc, char **argv)
{
	CHECK(argc >= 3);
	ways = argv + 3;
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	CHECK((driver = dlopen(argv[1], RTLD_NOW)));
	make_own_dev();
	if (strcmp(argv[2], "none") != 0)
		open_device(argv[2]);
	set_up();
	while (!others_are_asleep())
		usleep(1000);
	say_ready();
	CHECK(getchar() == EOF && !ferror(stdin));
	for (long before = beats; beats == before;)
		usleep(1000);
	check_untouched(shared_view);
	check_untouched(private_view);
	/* This runs into any breakpoint that a debugger has left in the loader. */
	CHECK(dlopen("libm.so.6", RTLD_NOW));
	say("ok");
}
