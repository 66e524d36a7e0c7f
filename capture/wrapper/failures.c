#include "capture/wrapper/failures.h"

#include "capture/wrapper/inspection.h"
#include "capture/wrapper/scenes.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

/* A script may run a crashing program in a loop. */
#define MOST_CRASHES 16
#define MOST_SUSPECTS 4
/* What snapshots at faults that prove harmless may copy: about 1% of the time. */
#define PROVISIONAL_ALLOWANCE (64 * MIB)
#define PROVISIONAL_PER_SECOND (10 * MIB)
#define PROVISIONAL_OVERHEAD (8 * MIB)
#define MOST_FAULT_SITES 100000
/* A JVM takes more faults as it reports the fatal one. */
#define FAULTS_REMEMBERED 32
/* After these, a failing exit is the program's answer to the signal. */
#define INTERRUPTED_FOR (60 * SECOND)
#define BROKEN_PIPE_FOR (2 * SECOND)
#define UTILITY_TIME (100 * MILLISECOND)
#define SHELL_SIGNAL_STATUS 128

#define BIT(signal) (UINT64_C(1) << ((signal)-1))
#define FAULTS                                                                                     \
	(BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE) | BIT(SIGABRT) | BIT(SIGTRAP) |    \
	 BIT(SIGSYS))
/* A handler for one of these hides nothing. */
#define OTHER_CORE_SIGNALS (BIT(SIGQUIT) | BIT(SIGXCPU) | BIT(SIGXFSZ))
#define DISMISSALS (BIT(SIGINT) | BIT(SIGTERM) | BIT(SIGHUP) | BIT(SIGPIPE))

static bool is_among(int signal, uint64_t set)
{
	return signal > 0 && signal <= 64 && set & BIT(signal);
}

static void note_failure(struct watcher *watcher, struct member *member)
{
	member->judged = member->crashed = true;
	siblings_tell(&watcher->siblings, WATCHER_RANK_FAILED);
	watcher->is_failing = true;
}

static void keep_provisional(struct watcher *watcher, struct member *member)
{
	scene_keep(watcher, &member->provisional);
	note_failure(watcher, member);
}

/* The other ranks are told first, so that their stacks are of the same moment. */
static void save(struct watcher *watcher, struct member *member, struct occasion occasion)
{
	note_failure(watcher, member);
	if (watcher->kept >= MOST_CRASHES && member != watcher->command)
		return;

	struct scene *scene = scene_take(watcher, member, occasion);

	scene_keep(watcher, &scene);
}

static struct occasion occasion_of(const struct fault *fault)
{
	return (struct occasion){ REASON_SIGNAL, fault->tid, fault->signal };
}

/* `signal` is as for inspection_find_ongoing. */
static bool provisional_holds(struct inspection *inspection, const struct member *member,
			      int signal)
{
	return member->provisional &&
	       inspection_find_ongoing(inspection, &member->provisional->fault, 1, signal);
}

/* Saves the fault that the process is ending by, if any: the first, if one has led to another. */
static bool save_crash(struct watcher *watcher, struct member *member,
		       struct inspection *inspection, pid_t ender, int signal,
		       struct maybe exit_code)
{
	if (provisional_holds(inspection, member, signal)) {
		keep_provisional(watcher, member);
		return true;
	}
	scene_drop(&member->provisional);

	const struct member_thread *thread = ender ? family_thread(&watcher->family, ender) : NULL;

	const struct fault *fault =
		thread ? inspection_find_ongoing(inspection, thread->faults.items,
						 thread->faults.count, signal)
		       : NULL;

	if (!fault)
		return false;

	struct occasion occasion = occasion_of(fault);
	struct cpu_state state = fault->state;

	occasion.exit_code = exit_code;
	occasion.was_handled = !thread_is_at(fault);
	if (occasion.was_handled)
		occasion.registers = cpu_general_registers(&state);
	save(watcher, member, occasion);
	return true;
}

/* A first fault is nearly always fatal, unless it is on a page that someone has protected. */
static bool is_worth_provisional(struct watcher *watcher, const struct member *member,
				 const siginfo_t *signal)
{
	uint64_t total = watcher->provisional_bytes + member_size(member) + PROVISIONAL_OVERHEAD;
	uint64_t seconds = (clock_now() - watcher->started) / SECOND;

	if (!member->survives_faults &&
	    (signal->si_signo != SIGSEGV || signal->si_code != SEGV_ACCERR))
		return true;
	if (total > PROVISIONAL_ALLOWANCE + seconds * PROVISIONAL_PER_SECOND)
		return false;
	watcher->provisional_bytes = total;
	return true;
}

/* Not one that a handler raises again, or that the kernel sends when the handler has no stack. */
static bool has_address(const siginfo_t *signal)
{
	return signal->si_code > 0 && signal->si_code != SI_KERNEL;
}

static void remember(struct member_thread *thread, const struct fault *fault)
{
	fault_list *faults = &thread->faults;
	struct fault *old = faults->count == FAULTS_REMEMBERED ? faults->items : NULL;

	array_each(earlier, faults)
		if (cpu_pc(&earlier->state) == cpu_pc(&fault->state) &&
		    cpu_sp(&earlier->state) == cpu_sp(&fault->state) &&
		    has_address(&earlier->signal) == has_address(&fault->signal))
			old = earlier;
	if (old)
		memmove(old, old + 1,
			(size_t)(faults->items + --faults->count - old) * sizeof(*old));
	array_push(faults, *fault);
}

static bool is_new_site(struct member *member, const struct fault *fault)
{
	uint64_t site = hash_number(cpu_pc(&fault->state), (uint64_t)fault->signal.si_signo);

	if (map_get(&member->fault_sites, site) || member->fault_sites.count >= MOST_FAULT_SITES)
		return false;
	map_put(&member->fault_sites, site, member);
	return true;
}

/* Whether a fault that will be handled is only a sequel to that of the provisional snapshot. */
static bool is_sequel(struct member *member, const struct fault *fault)
{
	const struct fault *first = &member->provisional->fault;
	bool is_raised_again = first->signal.si_code > 0 && fault->signal.si_code <= 0;
	AUTO_INSPECTION inspection;

	inspection_begin(&inspection, member);
	return provisional_holds(&inspection, member, is_raised_again ? fault->signal.si_signo : 0);
}

/* A handler may be about to end the process, or to mend the fault; only time tells which. */
static void anticipate(struct watcher *watcher, struct member *member, const struct fault *fault,
		       bool is_new)
{
	if (member->provisional && is_sequel(member, fault))
		return;
	scene_drop(&member->provisional);

	bool is_worth_it = is_new && is_worth_provisional(watcher, member, &fault->signal);

	member->survives_faults = true; /* if it comes to another */
	if (!is_worth_it)
		return;
	member->provisional = scene_take(watcher, member, occasion_of(fault));
	member->provisional->fault = *fault;
	member->provisional->next_look = clock_now() + SECOND;
}

static void note_fault(struct watcher *watcher, struct member *member, const struct fault *fault)
{
	int signal = fault->signal.si_signo;
	bool is_new = is_new_site(member, fault);

	/* The common case in a runtime that lives by faults. If this one is fatal, the exit tells.
	 */
	if (!is_new && !member->is_init &&
	    !(member->provisional && member->provisional->fault.tid == fault->tid))
		return;

	enum disposition disposition = member_disposition(member, fault->tid, signal);

	if (disposition == SIGNAL_CAUGHT && is_among(signal, FAULTS))
		anticipate(watcher, member, fault, is_new);
	if (disposition != SIGNAL_DEFAULT)
		return;

	AUTO_INSPECTION inspection;

	inspection_begin(&inspection, member);
	if (!save_crash(watcher, member, &inspection, fault->tid, signal, (struct maybe){ 0 }))
		save(watcher, member, occasion_of(fault));
}

void failures_note_signal(struct watcher *watcher, struct member_thread *thread, int signal,
			  const struct cpu_state *state)
{
	struct member *member = thread->member;

	/* A program that ignores SIGPIPE gets an error in its place. */
	if (signal == SIGPIPE ||
	    (is_among(signal, DISMISSALS) &&
	     member_disposition(member, thread->tid, signal) != SIGNAL_IGNORED))
		member->dismissed_until =
			MAX(member->dismissed_until,
			    clock_now() + (signal == SIGPIPE ? BROKEN_PIPE_FOR : INTERRUPTED_FOR));
	if (member->judged || !is_among(signal, FAULTS | OTHER_CORE_SIGNALS))
		return;

	struct fault fault = { thread->tid, .state = *state };

	if (ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &fault.signal) ||
	    fault.signal.si_signo != signal)
		return;
	remember(thread, &fault);
	member->last_faulted = thread->tid;
	note_fault(watcher, member, &fault);
}

void failures_note_mpi_abort(struct watcher *watcher, struct member *member, pid_t tid,
			     const struct cpu_state *state)
{
	struct maybe code = known(cpu_syscall(state).arguments[1] & UINT8_MAX);

	trap_arm(&member->trap, member->directory, false);
	if (member->judged || watcher->stage != RUNNING || clock_now() < member->dismissed_until)
		return;

	AUTO_INSPECTION inspection;

	inspection_begin(&inspection, member);
	if (!save_crash(watcher, member, &inspection, tid, 0, code))
		save(watcher, member, (struct occasion){ REASON_EXIT, tid, .exit_code = code });
}

void failures_review(struct member *member)
{
	struct scene *scene = member->provisional;
	const struct fault *fault = &scene->fault;
	AUTO_INSPECTION inspection;

	scene->next_look = 2 * clock_now() - scene->taken_at;
	inspection_begin(&inspection, member);
	if (!provisional_holds(&inspection, member,
			       fault->signal.si_code > 0 ? fault->signal.si_signo : 0))
		scene_drop(&member->provisional);
}

static bool uses_mpi(const struct watcher *watcher, const struct member *member)
{
	return member_uses_mpi(member) ||
	       (member == watcher->command && watcher->siblings.listener >= 0);
}

/* MPICH's launcher kills a rank that has met a fatal error along with the others, at once. */
static void seek_in(struct watcher *watcher, struct member *member)
{
	if (member->judged || (!member->provisional && !uses_mpi(watcher, member)))
		return;

	AUTO_INSPECTION inspection;
	pid_t aborting;

	inspection_begin(&inspection, member);
	if (member->provisional &&
	    provisional_holds(&inspection, member, member->provisional->fault.signal.si_signo))
		keep_provisional(watcher, member);
	else if (!member_runs_others(member) && (aborting = inspection_find_mpi_abort(&inspection)))
		save(watcher, member, (struct occasion){ REASON_EXIT, aborting });
}

void failures_seek(struct watcher *watcher)
{
	for (size_t i = 0; i < watcher->family.members.count; i++)
		seek_in(watcher, watcher->family.members.items[i]);
}

/* Such as grep and test, whose status is an answer. */
static bool is_brief_utility(const struct member *member)
{
	AUTO_FREE char *program = proc_link(member->directory, "exe");
	struct task_stat stat;

	return (text_starts_with(program, "/usr/bin/") || text_starts_with(program, "/bin/")) &&
	       proc_task_stat(member->directory, member->pid, &stat) &&
	       (stat.user_ticks + stat.system_ticks) * SECOND / (uint64_t)sysconf(_SC_CLK_TCK) <
		       UTILITY_TIME;
}

static bool exit_matters(const struct watcher *watcher, const struct member *member, int code)
{
	if (!code || !member->has_program || clock_now() < member->dismissed_until ||
	    is_among(code - SHELL_SIGNAL_STATUS, DISMISSALS | BIT(SIGKILL)))
		return false;
	if (member == watcher->command)
		return !watcher->kept || !member_runs_others(member);
	return !member_runs_others(member) && !is_brief_utility(member);
}

/* Takes the snapshot with this exit code out of the suspects; NULL if there is none. */
static struct scene *take_suspect(struct watcher *watcher, uint64_t code)
{
	size_t kept = 0;
	struct scene *found = NULL;

	array_each(suspect, &watcher->suspects)
		if (!found && (*suspect)->exit_code.value == code)
			found = *suspect;
		else
			watcher->suspects.items[kept++] = *suspect;
	watcher->suspects.count = kept;
	return found;
}

static void add_suspect(struct watcher *watcher, const struct member *member,
			struct occasion occasion)
{
	struct scene *older = take_suspect(watcher, occasion.exit_code.value);

	if (!older && watcher->suspects.count == MOST_SUSPECTS)
		older = take_suspect(watcher, (*watcher->suspects.items)->exit_code.value);
	scene_drop(&older);
	array_add(&watcher->suspects, scene_take(watcher, member, occasion));
}

/* A script may expect a program to fail. It has not, if it then fails likewise. */
static void save_exit(struct watcher *watcher, struct member *member, struct occasion occasion)
{
	bool is_command = member == watcher->command;
	struct scene *cause = is_command ? take_suspect(watcher, occasion.exit_code.value) : NULL;

	if (!cause && is_command && member_runs_others(member) && watcher->suspects.count)
		cause = watcher->suspects.items[--watcher->suspects.count];
	if (cause) {
		bool passes_on = member_runs_others(member);

		scene_keep(watcher, &cause);
		note_failure(watcher, member);
		if (passes_on)
			return;
	}
	if (is_command || member_uses_mpi(member))
		save(watcher, member, occasion);
	else
		add_suspect(watcher, member, occasion);
}

static void judge_exit(struct watcher *watcher, struct member *member, int code)
{
	AUTO_FREE char *gpu_dump = cuda_find_dump(&watcher->cuda, member->pid);
	bool matters = exit_matters(watcher, member, code);

	if (!matters && !gpu_dump && !(code && member->last_faulted))
		return;

	AUTO_INSPECTION inspection;

	inspection_begin(&inspection, member);

	struct occasion occasion = { gpu_dump ? REASON_GPU_FAULT : REASON_EXIT,
				     inspection_find_exiting(&inspection),
				     .exit_code = known((uint64_t)code) };

	if (code &&
	    save_crash(watcher, member, &inspection, occasion.thread, 0, occasion.exit_code))
		return;
	if (gpu_dump)
		save(watcher, member, occasion);
	else if (matters)
		save_exit(watcher, member, occasion);
}

static void judge_death(struct watcher *watcher, struct member *member, int signal)
{
	AUTO_FREE char *gpu_dump = cuda_find_dump(&watcher->cuda, member->pid);

	if (is_among(signal, FAULTS | OTHER_CORE_SIGNALS)) {
		AUTO_INSPECTION inspection;

		inspection_begin(&inspection, member);
		if (!save_crash(watcher, member, &inspection, member->last_faulted, signal,
				(struct maybe){ 0 }))
			save(watcher, member,
			     (struct occasion){
				     REASON_SIGNAL,
				     .signal = { .si_signo = signal, .si_code = SI_KERNEL } });
		return;
	}
	seek_in(watcher, member);
	if (!member->judged && gpu_dump)
		save(watcher, member, (struct occasion){ REASON_GPU_FAULT });
}

void failures_note_exit(struct watcher *watcher, struct member *member, pid_t tid, int status)
{
	struct cpu_state state;

	if (member->judged || !cpu_read(tid, &state))
		return;

	const char *call = cpu_syscall_name(cpu_syscall(&state).number, state.compatibility_mode);

	/* Only the thread is ending, by itself or by another's exec; or else the caller will tell.
	 */
	if (WIFEXITED(status) && !text_equal(call, "exit_group") &&
	    (!status || text_equal(call, "exit")))
		return;
	if (WIFSIGNALED(status))
		judge_death(watcher, member, WTERMSIG(status));
	else
		judge_exit(watcher, member, WEXITSTATUS(status));
	member->judged = true;
	scene_drop(&member->provisional);
}
