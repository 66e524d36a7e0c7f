#include "tests/fuzz/support/fuzz.h"

#include "lib/base/arena.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MOST_CPU_SECONDS_AN_INPUT 10

int LLVMFuzzerInitialize(const int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
void *allocate_alone(struct arena *arena, size_t size) __asm__("__wrap_arena_alloc");
int open_if_allowed(const char *path, uint64_t *size) __asm__("__wrap_file_open_regular");
int open_any(const char *path, uint64_t *size) __asm__("__real_file_open_regular");

static char *confined_to;
static unsigned long executions;
static clock_t started, allowed;

/* ASan would not see an overrun from one part of an arena's block into the next. */
void *allocate_alone(struct arena *arena, size_t size)
{
	return arena_adopt(arena, must_alloc(size, 1));
}

void fuzz_confine_files(void)
{
	confined_to = confined_to ?: get_current_dir_name();
}

int open_if_allowed(const char *path, uint64_t *size)
{
	const char *const folders[] = { confined_to, "/usr/lib/x86_64-linux-gnu/",
					"/lib/x86_64-linux-gnu/", "/usr/lib/llvm-", NULL };

	if (!confined_to ||
	    (!strstr(path, "..") && (*path != '/' || text_starts_with_any(path, folders))))
		return open_any(path, size);
	errno = ENOENT;
	return -1;
}

void fuzz_fail(const char *condition, const char *file, int line)
{
	fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
	abort();
}

void fuzz_add_seed(struct bytes seed)
{
	static unsigned count;
	AUTO_FREE char *path = must_format("corpus/seed-%u", count++);
	AUTO_CLOSE fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);

	FUZZ_CHECK(file_write_at(fd, seed.data, seed.size, 0));
}

void fuzz_shell(const char *format, ...)
{
	va_list arguments;
	int status = -1;

	va_start(arguments, format);
	AUTO_FREE char *command = must_vformat(format, arguments);
	va_end(arguments);

	pid_t pid = fork();

	if (!pid) {
		execl("/bin/sh", "sh", "-ec", command, NULL);
		_exit(127);
	}
	if (waitpid(pid, &status, 0) != pid || status)
		fuzz_fail(command, __FILE__, __LINE__);
}

const char *fuzz_file(struct bytes contents)
{
	static char path[32];
	static int fd = -1;

	if (fd < 0) {
		fd = memfd_create("input", MFD_CLOEXEC);
		snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	}
	FUZZ_CHECK(!ftruncate(fd, (off_t)contents.size) &&
		   file_write_at(fd, contents.data, contents.size, 0));
	return path;
}

REPLACEABLE void fuzz_start(void)
{
}

static void on_spinning(int number)
{
	static const char message[] = "one input took too much CPU time\n";

	(void)number;
	(void)!write(STDERR_FILENO, message, sizeof(message) - 1);
	abort();
}

int LLVMFuzzerInitialize(const int *count, char ***arguments)
{
	(void)count;
	(void)arguments;
	text_init();
	if (access("seeded", F_OK)) {
		fuzz_make_seeds();
		fuzz_shell("touch seeded");
	}
	fuzz_start();
	signal(SIGPROF, on_spinning);
	allowed = strtol(getenv("FUZZ_SECONDS") ?: "300", NULL, 10) * CLOCKS_PER_SEC;
	started = clock();
	return 0;
}

/* Time is CPU time, so that a run means the same on a busy machine. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (++executions % 16 == 0 && clock() - started > allowed) {
		fprintf(stderr, "fuzzed %lu inputs in %ld s of CPU time\n", executions,
			(clock() - started) / CLOCKS_PER_SEC);
		_exit(EXIT_SUCCESS);
	}
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value = { MOST_CPU_SECONDS_AN_INPUT } },
		  NULL);
	fuzz_one((struct bytes){ data, size });
	setitimer(ITIMER_PROF, &(struct itimerval){ 0 }, NULL);
	return 0;
}
