#include "tests/support/harness.h"

#include "capture/linux/procfs.h"
#include "lib/base/arena.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PATIENCE_SECONDS 120
#define SETTLING_MILLISECONDS 30

static struct arena texts;
static ARRAY(pid_t) running;
static ARRAY(struct CMUnitTest) tests;

#define FORMATTED(format)                                                                          \
	({                                                                                         \
		va_list arguments;                                                                 \
		va_start(arguments, format);                                                       \
		char *formatted = arena_adopt(&texts, must_vformat(format, arguments));            \
		va_end(arguments);                                                                 \
		formatted;                                                                         \
	})

const char *text(const char *format, ...)
{
	return FORMATTED(format);
}

static pid_t spawn(const char *command, int in, int out, int err)
{
	pid_t pid = fork();

	assert_true(pid >= 0);
	if (!pid) {
		setpgid(0, 0);
		dup2(in, STDIN_FILENO);
		dup2(out, STDOUT_FILENO);
		dup2(err, STDERR_FILENO);
		/* nohup and a shell's & leave some ignored. */
		for (int number = 1; number < NSIG; number++)
			signal(number, SIG_DFL);
		execl("/bin/sh", "sh", "-c", command, NULL);
		_exit(127);
	}
	setpgid(pid, pid);
	array_add(&running, pid);
	alarm(PATIENCE_SECONDS * (getenv("EMULATED") ? 10 : 1));
	return pid;
}

static int reap(pid_t pid)
{
	int status;

	assert_int_equal(waitpid(pid, &status, 0), pid);
	/* libomp leaves this behind unless it ends normally. */
	unlink(text("/dev/shm/__KMP_REGISTERED_LIB_%d_%d", pid, (int)getuid()));
	array_each(entry, &running)
		*entry = *entry == pid ? 0 : *entry;
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static char *contents_of(FILE *file)
{
	struct buffer contents = { 0 };

	rewind(file);
	assert_true(file_read_rest(fileno(file), &contents));
	fclose(file);
	return arena_adopt(&texts, buffer_text(&contents));
}

struct outcome run(const char *format, ...)
{
	AUTO_CLOSE nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	FILE *out = tmpfile(), *err = tmpfile();
	const char *command = FORMATTED(format);
	struct outcome outcome = { reap(spawn(command, nothing, fileno(out), fileno(err))),
				   contents_of(out), contents_of(err) };

	if (strstr(outcome.err, "Sanitizer") || strstr(outcome.err, "runtime error"))
		fail_msg("%s\n%s", command, outcome.err);
	return outcome;
}

const char *output_of(const char *format, ...)
{
	const char *command = FORMATTED(format);
	struct outcome outcome = run("%s", command);

	if (outcome.status)
		fail_msg("status %d from: %s\n%s%s", outcome.status, command, outcome.out,
			 outcome.err);
	return text("%.*s", (int)strlen(outcome.out) - text_ends_with(outcome.out, "\n"),
		    outcome.out);
}

long number_from(const char *format, ...)
{
	const char *out = output_of("%s", FORMATTED(format));
	char *end;
	long number = strtol(out, &end, 0);

	if (end == out)
		fail_msg("not a number: %s", out);
	return number;
}

const char *query(const char *inputs, const char *sql)
{
	setenv("SQL", sql, 1);

	const char *rows =
		strchr(output_of("panalyze --format csv %s --sql \"$SQL\"", inputs), '\n');

	return rows ? rows + 1 : "";
}

/* Returns the lines before the one that is `last`. */
static const char *read_until(const struct target *target, const char *last)
{
	const char *said = "";
	char line[4096];

	while (fgets(line, sizeof(line), target->from)) {
		if (text_equal(line, last))
			return said;
		said = text("%s%s", said, line);
	}
	fail_msg("the target ended without saying %sIt said: %s", last, said);
	return said;
}

struct target start(const char *format, ...)
{
	int to[2] = { -1, -1 }, from[2] = { -1, -1 };

	assert_false(pipe2(to, O_CLOEXEC) || pipe2(from, O_CLOEXEC));

	struct target target = { spawn(text("exec %s", FORMATTED(format)), to[0], from[1], from[1]),
				 fdopen(to[1], "w"), fdopen(from[0], "r") };

	close(to[0]);
	close(from[1]);
	target.said = read_until(&target, "ready\n");

	AUTO_CLOSE process = proc_open(target.pid);

	/* The thread that said so may still be in its write. Some targets never rest. */
	for (int tries = 0; tries < SETTLING_MILLISECONDS && proc_has_thread_in_state(process, 'R');
	     tries++)
		usleep(1000);
	return target;
}

void finish(struct target *target)
{
	fclose(target->to);
	read_until(target, "ok\n");
	fclose(target->from);
	assert_int_equal(reap(target->pid), 0);
}

void discard(struct target *target)
{
	kill(-target->pid, SIGKILL);
	reap(target->pid);
	fclose(target->to);
	fclose(target->from);
}

void kill_for_core(struct target *target, int signal)
{
	kill(target->pid, signal);
	eventually("grep -q '^State:.Z' /proc/%d/status && [ $(ls /proc/%d/task | wc -l) = 1 ]",
		   target->pid, target->pid);
	discard(target);
}

const char *capture(const struct target *target, const char *options)
{
	struct outcome outcome = run("pcap --pid %d -o snap.core %s", target->pid, options);
	const char *method = strstr(outcome.err, " ms (");

	if (outcome.status || !method)
		fail_msg("pcap failed: %s", outcome.err);
	return method ? text("%.*s", (int)strcspn(method + 5, ")"), method + 5) : "";
}

const char *snapshot_of(const char *command)
{
	struct target target = start("%s", command);

	capture(&target, "");
	discard(&target);
	return target.said;
}

void eventually(const char *format, ...)
{
	const char *command = FORMATTED(format);

	for (int tries = 0; run("%s", command).status; tries++) {
		if (tries > 3000)
			fail_msg("never true: %s", command);
		usleep(10000);
	}
}

void skip_unless(bool condition, const char *reason)
{
	if (!condition) {
		print_message("skipped: needs %s\n", reason);
		skip();
	}
}

void need_program(const char *name)
{
	skip_unless(!run("command -v %s", name).status, name);
}

void need_kernel_cores(void)
{
	skip_unless(
		!run("grep -qx core /proc/sys/kernel/core_pattern && ulimit -c unlimited").status,
		"the kernel to write cores as ./core");
}

void check_contains(const char *whole, const char *part, bool wanted, const char *file, int line)
{
	if ((strstr(whole, part) != NULL) != wanted) {
		print_error("expected %s'%s' in:\n%s\n", wanted ? "" : "no ", part, whole);
		_fail(file, line);
	}
}

void check_failure(struct outcome outcome, int status, const char *part, const char *file, int line)
{
	check_contains(outcome.err, part, true, file, line);
	_assert_int_equal((unsigned)outcome.status, (unsigned)status, file, line);
}

void overwrite_byte(const char *path, long offset, int byte)
{
	AUTO_CLOSE fd = open(path, O_WRONLY | O_CLOEXEC);

	assert_true(file_write_at(fd, &(uint8_t){ (uint8_t)byte }, 1, (uint64_t)offset));
}

uint64_t random_below(uint64_t limit)
{
	static uint64_t state = 1;

	state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
	return (state >> 32 | state << 32) % limit;
}

static void end_children(void)
{
	array_each(pid, &running)
		if (*pid && !kill(-*pid, SIGKILL))
			waitpid(*pid, NULL, WNOHANG);
	running.count = 0;
}

static int clean_up(void **state)
{
	(void)state;
	end_children();
	return run("find . -mindepth 1 -delete").status;
}

static void on_alarm(int number)
{
	end_children();
	raise(number);
}

static void set_path(const char *name, const char *relative)
{
	AUTO_FREE char *absolute = realpath(relative, NULL);

	setenv(name, absolute ?: "/nonexistent", 1);
}

void harness_add(const char *name, CMUnitTestFunction test)
{
	array_add(&tests, name, test, .teardown_func = clean_up);
}

int main(void)
{
	char directory[] = "/var/tmp/pcap-test-XXXXXX";
	const char *build = getenv("BUILD") ?: "build";

	text_init();
	set_path("SOURCE", ".");
	set_path("SHARED", "../shared/data");
	set_path("PROGRAMS", build);
	set_path("TARGETS", text("%s/targets", build));
	setenv("PATH", text("%s:%s:%s", getenv("PROGRAMS"), getenv("TARGETS"), getenv("PATH")), 1);
	setenv("GDB", "gdb", 0);
	setenv("ASAN_OPTIONS", "verify_asan_link_order=0", 1);
	setenv("LC_ALL", "C.UTF-8", 1);
	unsetenv("DEBUGINFOD_URLS");
	signal(SIGPIPE, SIG_IGN);
	sigaction(SIGALRM,
		  &(struct sigaction){ .sa_handler = on_alarm, .sa_flags = (int)SA_RESETHAND },
		  NULL);
	if (!mkdtemp(directory) || chmod(directory, 0755) || chdir(directory))
		return EXIT_FAILURE;
	if (getenv("ONLY"))
		cmocka_set_test_filter(getenv("ONLY"));

	int failed = _cmocka_run_group_tests(program_invocation_short_name, tests.items,
					     tests.count, NULL, NULL);

	return rmdir(directory) || failed;
}
