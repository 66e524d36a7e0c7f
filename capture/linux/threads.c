#include "capture/linux/threads.h"

#include "capture/linux/restart.h"
#include "lib/base/clock.h"
#include "lib/base/map.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <elf.h>
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Vector state has no fixed size; this is several times the largest known. */
#define REGISTER_SET_LIMIT (256 * KIB)
#define THREAD_RECORD_REACH KIB

static const char *state_name(char state)
{
	switch (state) {
	case 'R':
		return "running";
	case 'S':
	case 'I':
		return "sleeping";
	case 'D':
		return "uninterruptible";
	case 'T':
	case 't':
		return "stopped";
	default:
		return NULL;
	}
}

static bool add_register_set(struct snapshot *snapshot, struct thread *thread, uint32_t type,
			     uint8_t *scratch)
{
	struct iovec set = { scratch, REGISTER_SET_LIMIT };

	if (!cpu_read_set((pid_t)thread->tid, type, &set))
		return errno != ESRCH; /* this CPU has no such set */
	array_add(&thread->registers, type,
		  { arena_copy(&snapshot->arena, scratch, set.iov_len), set.iov_len });
	return true;
}

static void set_syscall(struct thread *thread, const struct cpu_syscall *call, bool compatible)
{
	if (call->number < 0)
		return;
	thread->syscall = known((uint64_t)call->number);
	thread->syscall_name = cpu_syscall_name(call->number, compatible);
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		thread->syscall_arguments[i] = known(call->arguments[i]);
}

static bool describe_stopped(struct snapshot *snapshot, struct thread *thread,
			     const struct tracee *tracee, uint8_t *scratch)
{
	struct cpu_syscall call = cpu_syscall(&tracee->found);
	char state = tracee->before.state;

	set_syscall(thread, &call, tracee->found.compatibility_mode);
	if (call.number >= 0 && !is_restart_result(call.result) && !restart_is_safe(tracee))
		thread->syscall_arguments[0] = (struct maybe){ 0 };

	/* The stop ends a write to a full pipe with the count so far. */
	bool cut_short = text_ends_with(tracee->wchan, "pipe_write") && call.result > 0 &&
			 (uint64_t)call.result != call.arguments[2];
	bool waiting = call.number >= 0 &&
		       (cut_short || syscall_was_waiting(thread->syscall_name, call.result));

	/* The state was read a moment before the stop; the registers show whether it still held. */
	if (tracee->group_stopped)
		state = 'T';
	else if (state != 'D')
		state = waiting ? 'S' : 'R';
	if (state != tracee->before.state)
		thread->wchan = NULL;
	thread->state = state_name(state);

	bool alive = add_register_set(snapshot, thread, NT_PRSTATUS, scratch);

	for (const uint32_t *type = cpu_register_sets(&tracee->found); alive && *type; type++)
		alive = add_register_set(snapshot, thread, *type, scratch);
	return alive;
}

/* glibc gives the kernel a list that lies in the thread's record, which starts by pointing to
 * itself. */
static struct maybe find_thread_pointer(const struct target *target, pid_t tid)
{
	uint64_t list = 0, words[THREAD_RECORD_REACH / 8];
	size_t size;

	if (syscall(SYS_get_robust_list, tid, &list, &size) || list < sizeof(words) ||
	    pread(target->memory, words, sizeof(words), (off_t)(list - sizeof(words))) !=
		    sizeof(words))
		return (struct maybe){ 0 };
	for (size_t i = COUNT_OF(words) - 2; i--;)
		if (words[i] == list - sizeof(words) + 8 * i && words[i + 2] == words[i])
			return known(words[i]);
	return (struct maybe){ 0 };
}

/* The file holds "running", "-1 SP PC", or "NUMBER ARGUMENTS... SP PC". */
bool syscall_parse(char *text, struct cpu_syscall *call, uint64_t *sp, uint64_t *pc)
{
	if (!text || isalpha((unsigned char)*text))
		return false;
	*call = (struct cpu_syscall){ .number = strtol(text, &text, 10) };
	for (size_t i = 0; call->number >= 0 && i < SYSCALL_ARGUMENTS; i++)
		call->arguments[i] = strtoull(text, &text, 16);
	*sp = strtoull(text, &text, 16);
	*pc = strtoull(text, &text, 16);
	return true;
}

static void describe_stuck(const struct target *target, struct snapshot *snapshot,
			   struct thread *thread, bool compatible)
{
	AUTO_FREE char *text = proc_task_file(target->process, (pid_t)thread->tid, "syscall");
	struct cpu_syscall call;

	if (syscall_parse(text, &call, &thread->sp.value, &thread->pc.value)) {
		set_syscall(thread, &call, compatible);
		thread->sp.known = thread->pc.known = true;
	}
	thread->pointer = find_thread_pointer(target, (pid_t)thread->tid);
	snapshot_add_problem(snapshot, "thread",
			     "threads.wchan and threads.syscall say what it waits for",
			     "thread %d is stuck in the kernel and did not stop, so most of its "
			     "registers are unknown",
			     (int)thread->tid)
		->tid = known(thread->tid);
}

static struct thread *add_thread(const struct target *target, struct snapshot *snapshot,
				 const struct tracee *tracee)
{
	struct thread *thread = device_add_scalar_thread(
		snapshot_host(snapshot), snapshot_host_space(snapshot), (uint64_t)tracee->tid);
	uint64_t tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);

	if (snapshot->inner_pid.value != snapshot->pid.value) {
		AUTO_FREE char *status = proc_task_file(target->process, tracee->tid, "status");

		thread->inner_tid = proc_inner_id(status, "NSpid");
	}
	thread->name = arena_text(&snapshot->arena, tracee->before.name);
	thread->state = state_name(tracee->before.state);
	thread->wchan = tracee->wchan;
	thread->user_time = known(tracee->before.user_ticks * tick);
	thread->system_time = known(tracee->before.system_ticks * tick);
	thread->last_cpu = known(tracee->before.cpu);
	thread->pending_signals = tracee->before.pending;
	thread->blocked_signals = tracee->before.blocked;
	return thread;
}

struct error *threads_read(const struct tracer *tracer, struct snapshot *snapshot)
{
	AUTO_FREE uint8_t *scratch = must_resize(NULL, REGISTER_SET_LIMIT, 1);
	const struct tracee *stopped = tracer_first_stopped(tracer);
	bool compatible =
		stopped ? stopped->found.compatibility_mode : target_is_compatible(tracer->target);

	cpu_describe(compatible, snapshot_host(snapshot));
	array_each(tracee, &tracer->tracees) {
		if (tracee->stage == TRACEE_GONE)
			continue;

		struct thread *thread = add_thread(tracer->target, snapshot, tracee);

		if (tracee->stage == TRACEE_STUCK)
			describe_stuck(tracer->target, snapshot, thread, compatible);
		else if (!describe_stopped(snapshot, thread, tracee, scratch))
			return target_refusal(tracer->target, tracee->tid, ESRCH);
	}
	return NULL;
}

static bool is_same_call(const struct thread *a, const struct thread *b)
{
	bool same = a->syscall.known && b->syscall.known;

	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		same &= a->syscall_arguments[i].value == b->syscall_arguments[i].value;
	return same;
}

void threads_recall_waits(struct snapshot *snapshot, const struct snapshot *earlier)
{
	struct map by_id = { 0 };

	array_each(thread, &snapshot_host(earlier)->threads)
		map_put(&by_id, thread->tid, thread);
	array_each(thread, &snapshot_host(snapshot)->threads) {
		const struct thread *before = map_get(&by_id, thread->tid);

		if (before && text_equal(thread->syscall_name, "restart_syscall") &&
		    is_same_call(thread, before)) {
			thread->syscall = before->syscall;
			thread->syscall_name = before->syscall_name;
		}
	}
	map_free(&by_id, NULL);
}
