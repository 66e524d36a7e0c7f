#include "capture/wrapper/family.h"

#include "capture/job/processes.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACE_OPTIONS                                                                              \
	(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |  \
	 PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)

struct member *family_find(const struct family *family, pid_t pid)
{
	array_each(member, &family->members)
		if ((*member)->pid == pid)
			return *member;
	return NULL;
}

struct member *family_member(struct family *family, pid_t pid)
{
	struct member *member = family_find(family, pid);
	int directory = member ? -1 : proc_open(pid);

	if (directory < 0)
		return member;

	AUTO_FREE char *status = file_read(directory, "status", NULL);

	member = *array_add(&family->members, NEW(struct member));
	member->is_init = proc_inner_id(status, "NStgid") == 1;
	member->pid = pid;
	member->directory = directory;
	return member;
}

static struct member_thread *find_thread(const struct family *family, pid_t tid)
{
	/* The newest are the likeliest. */
	for (size_t i = family->threads.count; i--;)
		if (family->threads.items[i].tid == tid)
			return &family->threads.items[i];
	return NULL;
}

/* Most newcomers are threads of the same process as the one before, which is cheap to find out. */
static struct member *member_of(struct family *family, pid_t tid)
{
	const struct member_thread *newest = array_last(&family->threads);

	if (newest && !tgkill(newest->member->pid, tid, 0))
		return newest->member;

	AUTO_CLOSE directory = proc_open(tid);
	AUTO_FREE char *status = file_read(directory, "status", NULL);
	struct member *member = family_member(family, (pid_t)proc_number(status, "Tgid"));
	const struct member *parent = family_find(family, (pid_t)proc_number(status, "PPid"));

	if (member && parent && !member->has_program) {
		member->shows_syscalls = parent->shows_syscalls;
		member->trap = parent->trap;
	}
	return member;
}

struct member_thread *family_thread(struct family *family, pid_t tid)
{
	struct member_thread *thread = find_thread(family, tid);
	struct member *member = thread ? NULL : member_of(family, tid);

	if (!member)
		return thread;
	ptrace(PTRACE_SETOPTIONS, tid, NULL, TRACE_OPTIONS);
	return array_add(&family->threads, tid, member);
}

void family_forget_thread(struct family *family, pid_t tid)
{
	struct member_thread *thread = find_thread(family, tid);

	if (!thread)
		return;
	array_free(&thread->faults);
	*thread = family->threads.items[--family->threads.count];
}

void family_forget_threads(struct family *family, const struct member *member)
{
	size_t kept = 0;

	array_each(thread, &family->threads)
		if (thread->member != member)
			family->threads.items[kept++] = *thread;
		else
			array_free(&thread->faults);
	family->threads.count = kept;
}

void family_remove(struct family *family, struct member *member)
{
	family_forget_threads(family, member);
	array_each(place, &family->members)
		if (*place == member)
			*place = family->members.items[--family->members.count];
	close(member->directory);
	map_free(&member->fault_sites, NULL);
	free(member);
}

static bool has_other_tracer(const struct member *member)
{
	AUTO_ARRAY id_list tids = { 0 };

	proc_list(member->directory, "task", &tids);
	array_each(tid, &tids) {
		AUTO_FREE char *status = proc_task_file(member->directory, *tid, "status");
		pid_t tracer = (pid_t)proc_number(status, "TracerPid");

		if (tracer && tracer != getpid())
			return true;
	}
	return false;
}

static struct error *stop_whole(struct family *family, struct member *member, bool keep)
{
	struct target target = { member->pid, member->directory };
	struct tracer tracer;
	struct arena arena = { 0 };
	struct error *error = tracer_stop(&tracer, &target, &arena);

	keep = keep && !error;
	if (keep)
		tracer_leave_stopped(&tracer);
	else
		family_forget_threads(family, member);
	tracer_release(&tracer);
	arena_free(&arena);
	return error;
}

/* Each thread joins the family as its stop is served. */
struct error *family_take(struct family *family, struct member *member)
{
	bool was_held = has_other_tracer(member);
	struct error *error = stop_whole(family, member, true);

	member->stage = !error				       ? MEMBER_TRACED
			: was_held || has_other_tracer(member) ? MEMBER_RETURNED
							       : MEMBER_FREE;
	trap_arm(&member->trap, member->directory, !error && !member->judged);
	return error;
}

void family_let_go(struct family *family, struct member *member)
{
	trap_arm(&member->trap, member->directory, false);
	error_free(stop_whole(family, member, false));
}

void family_interrupt(const struct family *family, const struct member *member)
{
	array_each(thread, &family->threads)
		if (thread->member == member)
			ptrace(PTRACE_INTERRUPT, thread->tid, NULL, NULL);
}

void member_resume(const struct member *member, pid_t tid, int status, int signal)
{
	bool is_group_stop = status >> 8 == PTRACE_EVENT_STOP && (status & 0xff) != SIGTRAP;
	siginfo_t now = { 0 };

	if (status >> 8 != PTRACE_EVENT_EXEC &&
	    (waitid(P_PID, (id_t)tid, &now, WSTOPPED | WNOHANG | WNOWAIT | __WALL) ||
	     now.si_status != status))
		return;
	ptrace(member->stage == MEMBER_LENT || member->stage == MEMBER_FREE ? PTRACE_DETACH
	       : is_group_stop						    ? PTRACE_LISTEN
	       : member->shows_syscalls || member->loads_mpi		    ? PTRACE_SYSCALL
									    : PTRACE_CONT,
	       tid, NULL, (long)signal);
}

bool member_is_alive(const struct member *member)
{
	AUTO_FREE char *status = file_read(member->directory, "status", NULL);

	return proc_number(status, "Threads") > text_starts_with(proc_field(status, "State"), "Z");
}

static bool examined(const struct member *member, bool (*test)(const struct process *))
{
	struct processes processes = { 0 };
	struct process process = { member->pid };

	array_add(&processes.all, &process);
	process_examine(&processes, &process);

	bool passes = test(&process);

	processes_free(&processes);
	return passes;
}

static bool runs_others(const struct process *process)
{
	return process->role != ROLE_PROGRAM;
}

bool member_runs_others(const struct member *member)
{
	return examined(member, runs_others);
}

bool member_uses_mpi(const struct member *member)
{
	return examined(member, process_uses_mpi);
}

uint64_t member_size(const struct member *member)
{
	AUTO_FREE char *status = file_read(member->directory, "status", NULL);

	return proc_number(status, "RssAnon") + proc_number(status, "RssShmem");
}

enum disposition member_disposition(const struct member *member, pid_t tid, int signal)
{
	AUTO_FREE char *status = proc_task_file(member->directory, tid, "status");
	uint64_t caught = strtoull(proc_field(status, "SigCgt") ?: "", NULL, 16);
	uint64_t ignored = strtoull(proc_field(status, "SigIgn") ?: "", NULL, 16);

	return caught >> (signal - 1) & 1    ? SIGNAL_CAUGHT
	       : ignored >> (signal - 1) & 1 ? SIGNAL_IGNORED
					     : SIGNAL_DEFAULT;
}

void family_list_programs(const struct family *family, struct member *command, member_list *out)
{
	uint64_t best = 0;

	array_each(member, &family->members) {
		if (!member_is_alive(*member) || member_runs_others(*member))
			continue;

		uint64_t weight = (uint64_t)member_uses_mpi(*member) << 63 |
				  (uint64_t)(*member == command) << 62 | member_size(*member);
		struct member **place = array_add(out, *member);

		if (weight > best) {
			best = weight;
			*place = *out->items;
			*out->items = *member;
		}
	}
	if (!out->count && command)
		array_add(out, command);
}
