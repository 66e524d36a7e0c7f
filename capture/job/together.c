#include "capture/job/together.h"

#include "capture/capture.h"
#include "capture/linux/fork_rules.h"
#include "capture/linux/headroom.h"
#include "capture/saving.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/base/workers.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

/* With nothing copied and nobody finishing. The tracer's own deadlines are shorter. */
#define WORKER_PATIENCE (30 * SECOND)

struct crew {
	const struct job *job;
	const struct capture_request *request;
	const struct destination *destination;
	struct cohort *cohort;
	struct rank_outcome *outcomes; /* shared with the workers */
	pid_t *workers;		       /* 0 once it has ended */
	size_t running;
};

void rank_outcome_fail(struct rank_outcome *outcome, struct error *error)
{
	outcome->captured = false;
	snprintf(outcome->message, sizeof(outcome->message), "%s", error->message);
	error_free(error);
}

static void set_success(struct rank_outcome *outcome, const struct capture_request *request,
			const struct snapshot *snapshot)
{
	AUTO_BUFFER problems = { 0 };

	array_each(problem, &snapshot->problems) {
		AUTO_FREE char *text = problem_for_notice(problem);

		buffer_format(&problems, "%s%s", problems.size ? "; " : "", text);
	}
	snprintf(outcome->message, sizeof(outcome->message), "%s", buffer_text(&problems));
	outcome->stopped_at = request->member->stopped_at;
	outcome->pause = snapshot->pause.value;
	outcome->file_size = (uint64_t)lseek(request->core, 0, SEEK_END);
}

static struct error *capture_one(const struct crew *crew, size_t index)
{
	const struct job_process *process = &crew->job->processes.items[index];
	const struct destination *destination = crew->destination;
	struct capture_request request = *crew->request;
	struct snapshot *snapshot;

	if (!proc_lives(process->pid, process->started))
		return error_new("it has ended");
	request.pid = process->pid;
	request.unranked = process->unranked;
	request.member = &crew->cohort->members[index];
	request.progress = &crew->cohort->progress;
	TRY(destination->open(destination->context, index, &request));

	struct error *error = capture_run(&request, &snapshot);

	cohort_leave(request.member);
	if (!error)
		set_success(&crew->outcomes[index], &request, snapshot);
	if (destination->close)
		error_keep_first(&error, destination->close(destination->context, index, !error));
	return error;
}

/* SIGTERM, unlike SIGKILL, waits until the target's system calls are set to restart. */
static _Noreturn void work(const struct crew *crew, size_t index, pid_t parent,
			   const sigset_t *blocked)
{
	sigset_t mask = *blocked;

	sigdelset(&mask, SIGTERM);
	signal(SIGTERM, SIG_DFL);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	if (getppid() != parent)
		_exit(EXIT_FAILURE);
	workers_share_among(crew->job->processes.count);

	struct error *error = capture_one(crew, index);

	if (error)
		rank_outcome_fail(&crew->outcomes[index], error);
	crew->outcomes[index].captured = !error;
	_exit(EXIT_SUCCESS);
}

static struct error *start_worker(struct crew *crew, size_t index, const sigset_t *blocked)
{
	const struct destination *destination = crew->destination;
	pid_t parent = getpid();

	if (destination->prepare)
		TRY(destination->prepare(destination->context, index));

	pid_t worker = fork();

	if (worker < 0)
		return error_system("cannot start a process to capture it");
	if (!worker)
		work(crew, index, parent, blocked);
	crew->workers[index] = worker;
	crew->running++;
	return NULL;
}

/* Takes over `error`, which counts only if the worker did not finish. */
static void dismiss(struct crew *crew, size_t index, struct error *error)
{
	struct rank_outcome *outcome = &crew->outcomes[index];

	cohort_leave(&crew->cohort->members[index]);
	crew->running -= crew->workers[index] != 0;
	crew->workers[index] = 0;
	if (error && !outcome->captured)
		rank_outcome_fail(outcome, error);
	else
		error_free(error);
}

/* Returns whether any had ended. */
static bool reap_workers(struct crew *crew)
{
	size_t before = crew->running;
	int status;

	for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;)
		for (size_t i = 0; i < crew->cohort->count; i++)
			if (crew->workers[i] == ended)
				dismiss(crew, i,
					!status ? NULL
						: error_new(
							  "the process that captured it failed: %s",
							  WIFSIGNALED(status)
								  ? strsignal(WTERMSIG(status))
								  : "see its message"));
	return crew->running < before;
}

/*
 * One that is past the copy may be waiting for a GPU, which has its own time limit. One that is
 * still stopping threads must finish that first.
 */
static void give_up_on_stuck_workers(struct crew *crew)
{
	for (size_t i = 0; i < crew->cohort->count; i++) {
		unsigned next_stage = crew->cohort->members[i].reached;

		if (crew->workers[i] && next_stage < COHORT_STAGES) {
			kill(crew->workers[i], next_stage == COHORT_STOPPED ? SIGTERM : SIGKILL);
			dismiss(crew, i,
				error_new(
					"reading it, or writing its file, is stuck in the kernel"));
		}
	}
}

static void await_workers(struct crew *crew, const sigset_t *child_ended)
{
	uint64_t copied = 0, idle = 0;

	while (crew->running) {
		bool timed_out = sigtimedwait(child_ended, NULL, &(struct timespec){ 1 }) < 0;

		/* Counted, not read from the clock: the time that pcap is suspended is not lost. */
		idle += timed_out ? SECOND : 0;
		if (reap_workers(crew) || copied != crew->cohort->progress.done)
			idle = 0;
		copied = crew->cohort->progress.done;
		if (idle >= WORKER_PATIENCE)
			give_up_on_stuck_workers(crew);
	}
}

static void run_workers(struct crew *crew)
{
	sigset_t child_ended, before;

	malloc_trim(0); /* or each fork would pay for the search through all the ranks */
	sigemptyset(&child_ended);
	sigaddset(&child_ended, SIGCHLD);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &child_ended, &before);
	for (size_t i = 0; i < crew->cohort->count; i++) {
		struct error *error = start_worker(crew, i, &before);

		if (error)
			dismiss(crew, i, error);
	}
	progress_start(&crew->cohort->progress);
	await_workers(crew, &child_ended);
	progress_finish(&crew->cohort->progress);
	sigprocmask(SIG_SETMASK, &before, NULL);
}

static uint64_t size_of(const struct job *job)
{
	uint64_t size = 0;

	array_each(process, &job->processes) {
		AUTO_CLOSE directory = proc_open(process->pid);
		AUTO_FREE char *status = file_read(directory, "status", NULL);

		size += fork_shared_size(&(struct target){ .status = status });
	}
	return size;
}

static uint64_t room_in(const char *folder)
{
	struct statvfs disk;

	/* Some file systems give no figures. */
	if (!folder || statvfs(folder, &disk) || !disk.f_blocks)
		return UINT64_MAX;
	return (geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize;
}

struct rank_outcome *capture_together(const struct job *job, const struct capture_request *request,
				      const struct destination *destination)
{
	size_t count = job->processes.count, bytes = count * sizeof(struct rank_outcome);
	AUTO_FREE pid_t *workers = must_alloc(count, sizeof(*workers));
	struct crew crew = {
		job,
		request,
		destination,
		cohort_create(count, size_of(job), headroom_for_output(),
			      room_in(destination->folder)),
		must_share(bytes),
		workers,
	};

	run_workers(&crew);

	struct rank_outcome *outcomes = memcpy(must_alloc(bytes, 1), crew.outcomes, bytes);

	munmap(crew.outcomes, bytes);
	cohort_destroy(crew.cohort);
	return outcomes;
}

char *rank_outcome_describe(const struct job_process *process, const struct rank_outcome *outcome)
{
	AUTO_FREE char *name = process->rank.known
				       ? must_format("rank %" PRIu64 " (pid %d on %s)",
						     process->rank.value, process->pid, job_host())
				       : must_format("process %d on %s", process->pid, job_host());

	return *outcome->message
		       ? must_format("%s%s: %s", name, outcome->captured ? "" : " was not captured",
				     outcome->message)
		       : NULL;
}
