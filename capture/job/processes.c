#include "capture/job/processes.h"

#include "capture/linux/handover.h"
#include "capture/linux/helper.h"
#include "capture/linux/process.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PROBE_PATIENCE (200 * MILLISECOND)

/* clang-format off */
static const char *const launchers[] = {
	"mpirun", "mpiexec", "orterun", "orted", "prterun", "prte", "prted", "mpiexec.hydra",
	"hydra_pmi_proxy", "hydra_bstrap_proxy", "mpirun_rsh", "mpispawn", "srun", "salloc",
	"slurmstepd", "palsd", "aprun", "jsrun", "flux-shell", "amudprun", "ssh", "sshd", "pcap",
	"panalyze", NULL,
};
static const char *const launcher_scripts[] = {
	"torchrun", "torch.distributed.run", "torch.distributed.launch", "gasnetrun_ibv.pl",
	"gasnetrun_mpi.pl", "gasnetrun_ofi.pl", "gasnetrun_ucx.pl", NULL,
};
static const char *const wrappers[] = {
	"sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish", "busybox", "time", "timeout", "tee",
	"sudo", "setsid", "flock", "unshare", "nsenter", "xterm", "gdb", "cuda-gdb", "strace",
	"ltrace", "perf", "nsys", "ncu", "starter", "starter-suid", NULL,
};
static const char *const interpreters[] = { "python", "julia", "perl", "ruby", "java", NULL };
/* clang-format on */

void processes_list(struct processes *processes)
{
	AUTO_ARRAY id_list pids = { 0 };

	proc_list(AT_FDCWD, "/proc", &pids);
	array_each(pid, &pids) {
		AUTO_CLOSE directory = proc_open(*pid);
		struct process *process = arena_alloc(&processes->arena, sizeof(*process));

		process->pid = *pid;
		if (proc_task_stat(directory, *pid, &process->stat))
			map_put(&processes->by_pid, (uint64_t)*pid,
				*array_add(&processes->all, process));
	}
	array_each(process, &processes->all)
		process_move(*process, map_get(&processes->by_pid, (*process)->stat.parent));
}

void processes_free(struct processes *processes)
{
	array_each(process, &processes->all) {
		array_free(&(*process)->children);
		array_free(&(*process)->arguments);
		array_free(&(*process)->environment);
	}
	array_free(&processes->all);
	map_free(&processes->by_pid, NULL);
	arena_free(&processes->arena);
}

bool process_is_within(const struct process *process, const struct process *ancestor)
{
	while (process && process != ancestor)
		process = process->parent;
	return process;
}

void process_move(struct process *process, struct process *parent)
{
	/* An id that was used again during the listing could close a circle. */
	if (!parent || process_is_within(parent, process))
		return;
	if (process->parent)
		array_each(child, &process->parent->children)
			if (*child == process)
				*child = process->parent->children
						 .items[--process->parent->children.count];
	process->parent = parent;
	array_add(&parent->children, process);
}

const char *process_program(const struct process *process)
{
	return process->executable ? basename(process->executable) : process->stat.name;
}

static bool path_is_named(const char *path, const char *name)
{
	return path && (text_equal(path, name) || text_equal(basename(path), name));
}

/* An interpreter's first argument that is no option; or NULL. */
static const char *script_of(const struct process *process)
{
	if (text_starts_with_any(process_program(process), interpreters))
		array_each(argument, &process->arguments)
			if (argument != process->arguments.items && **argument != '-')
				return *argument;
	return NULL;
}

bool process_runs(const struct process *process, const char *name)
{
	return text_equal(process->stat.name, name) || path_is_named(process->executable, name) ||
	       (process->arguments.count && path_is_named(*process->arguments.items, name)) ||
	       path_is_named(script_of(process), name);
}

static enum role role_of(const struct process *process)
{
	if (process->pid == getpid() || text_equal(process->stat.name, COPY_NAME) ||
	    text_equal(process->stat.name, WATCHER_NAME) ||
	    text_is_among(process_program(process), launchers) ||
	    text_is_among(basename(script_of(process) ?: ""), launcher_scripts))
		return ROLE_LAUNCHER;
	return text_is_among(process_program(process), wrappers) ? ROLE_WRAPPER : ROLE_PROGRAM;
}

static void *read_from_memory(void *pid)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/environ", (int)(intptr_t)pid);

	AUTO_CLOSE fd = open(path, O_RDONLY | O_CLOEXEC);

	return read(fd, path, 1) < 0 ? NULL : pid;
}

/* A thread that is stuck in a file system can keep everyone out of its process's memory. */
static bool memory_answers(int directory, pid_t pid)
{
	uint64_t deadline = clock_nanoseconds(CLOCK_REALTIME) + PROBE_PATIENCE;
	pthread_t probe;

	if (!proc_has_thread_in_state(directory, 'D') ||
	    pthread_create(&probe, NULL, read_from_memory, (void *)(intptr_t)pid) ||
	    !pthread_timedjoin_np(
		    probe, NULL,
		    &(struct timespec){ (time_t)(deadline / SECOND), (long)(deadline % SECOND) }))
		return true;
	pthread_detach(probe);
	return false;
}

void process_examine(struct processes *processes, struct process *process)
{
	AUTO_CLOSE directory = proc_open(process->pid);
	AUTO_FREE char *executable = proc_link(directory, "exe");
	struct mapping program = { 0 };

	mapping_set_path(&program, &processes->arena, executable ?: "");
	process->executable = program.path;
	if (executable && memory_answers(directory, process->pid)) {
		process_words(directory, "cmdline", &processes->arena, &process->arguments);
		process_words(directory, "environ", &processes->arena, &process->environment);
	}
	process->role = role_of(process);
}

bool process_uses_mpi(const struct process *process)
{
	AUTO_CLOSE directory = proc_open(process->pid);
	AUTO_FREE char *mappings =
		process->arguments.count ? file_read(directory, "maps", NULL) : NULL;

	return mappings && strstr(mappings, "/libmpi");
}
