#include "capture/wrapper/timeout.h"

#include "capture/wrapper/failures.h"
#include "capture/wrapper/programs.h"
#include "capture/wrapper/scenes.h"
#include "capture/wrapper/wrapper.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

#include <sys/ptrace.h>

#define GRACE (5 * SECOND)
#define MOST_PROGRAMS 1024

static void save(struct watcher *watcher, struct member *member)
{
	/* A GPU's driver and OpenMP's barriers can be asked only while the process runs. */
	bool runs_on = !member->judged;
	struct scene *scene = scene_take(watcher, member,
					 (struct occasion){ REASON_TIMEOUT, .lets_go = runs_on });

	scene_keep(watcher, &scene);
	if (runs_on && member->stage == MEMBER_TRACED) {
		family_forget_threads(&watcher->family, member);
		member->stage = MEMBER_RETURNED;
	}
}

void timeout_save(struct watcher *watcher)
{
	AUTO_ARRAY member_list programs = { 0 };

	failures_seek(watcher);
	siblings_tell(&watcher->siblings, WATCHER_RANK_TIMED_OUT);
	watcher->stage = TIMED_OUT;
	watcher->deadline = clock_now();
	family_list_programs(&watcher->family, watcher->command, &programs);
	array_each(member, &programs)
		if (watcher->kept < MOST_PROGRAMS && !(*member)->crashed)
			save(watcher, *member);
}

static void signal_all(const struct watcher *watcher, const struct member *spared, int signal)
{
	array_each(member, &watcher->family.members)
		if (*member != spared && member_is_alive(*member))
			kill((*member)->pid, signal);
}

void timeout_press(struct watcher *watcher)
{
	struct member *command = watcher->command;

	watcher->deadline = clock_now() + GRACE;
	if (watcher->stage == TIMED_OUT) {
		if (command) {
			command->shows_syscalls = true;
			error_free(family_take(&watcher->family, command));
		}
		signal_all(watcher, NULL, SIGTERM);
		signal_all(watcher, NULL, SIGCONT);
		watcher->stage = TERMINATING;
		return;
	}
	/* The command's own process gets one chance to exit with the right status. */
	if (watcher->stage == TERMINATING && command && command->stage == MEMBER_TRACED)
		family_interrupt(&watcher->family, command);
	else
		command = NULL;
	signal_all(watcher, command, SIGKILL);
	watcher->stage = FORCING;
}

static bool is_fatal(const struct member *member, pid_t tid, int signal)
{
	static const int harmless[] = { 0,	 SIGCHLD, SIGCONT, SIGURG, SIGWINCH,
					SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU };

	for (size_t i = 0; i < COUNT_OF(harmless); i++)
		if (signal == harmless[i])
			return false;
	return member_disposition(member, tid, signal) == SIGNAL_DEFAULT;
}

static bool calls_exit(pid_t tid)
{
	struct cpu_state state;

	return cpu_read(tid, &state) &&
	       text_equal(cpu_syscall_name(cpu_syscall(&state).number, state.compatibility_mode),
			  "exit_group");
}

void timeout_steer(struct watcher *watcher, pid_t tid, int status)
{
	struct member *command = watcher->command;
	bool ends = status >> 8 != PTRACE_EVENT_EXIT && !command->diverted &&
		    (watcher->stage == FORCING || is_fatal(command, tid, stop_signal(status)) ||
		     (status == SYSCALL_STOP && calls_exit(tid)));

	if (ends)
		command->diverted = divert_to_exit(command, tid, EXIT_TIMEOUT);
	if (command->diverted) /* no signal may end it first */
		ptrace(PTRACE_CONT, tid, NULL, NULL);
	else
		member_resume(command, tid, status, stop_signal(status));
}
