#include "capture/linux/helper.h"

#include "lib/base/clock.h"
#include "lib/base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/close_range.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define EVENT(number) (SIGTRAP | (number) << 8)
#define ALL_SIGNALS UINT64_MAX
#define CLOSE_RANGE_SYSCALL 436
/* Copying the page tables of a terabyte takes about ten seconds. */
#define STEP_DEADLINE (60 * SECOND)

#define FRAMES_ROOM (2 * KIB)

/* A task that makes calls for us, and the frame that it follows if we die. */
struct puppet {
	pid_t tid;
	uint64_t frame;
};

struct script {
	const struct loan *loan;
	struct errand *errand;
	struct puppet thread, helper;
	uint64_t reap_frame;   /* reaps the helper, then leads to the thread's own frame */
	uint64_t answer, name; /* data for prctl */
};

static bool await(pid_t tid, int *status)
{
	uint64_t deadline = clock_now() + STEP_DEADLINE;
	enum wait_result result;

	while ((result = tracee_wait(tid, status)) == WAIT_TICK && clock_now() < deadline)
		continue;
	return result == WAIT_STOPPED;
}

/* To the next system call stop or fork event. SIGSTOP cannot be blocked, and is passed on. */
static bool advance(pid_t tid, int *status)
{
	long signal = 0;

	while (!ptrace(PTRACE_SYSCALL, tid, NULL, signal) && await(tid, status)) {
		if (*status == SYSCALL_STOP || *status == EVENT(PTRACE_EVENT_VFORK) ||
		    *status == EVENT(PTRACE_EVENT_CLONE))
			return true;
		signal = stop_signal(*status);
		if (signal && signal != SIGSTOP)
			return false; /* a fault of our making, which it must not see */
	}
	return false;
}

static bool prepare(const struct script *script, const struct puppet *puppet,
		    struct cpu_syscall call)
{
	const struct loan *loan = script->loan;
	struct cpu_state calling =
		inject_call(&loan->tracee->resumed, &loan->gadgets, &call, puppet->frame);

	return cpu_write(puppet->tid, &calling);
}

static long result_of(pid_t tid)
{
	struct cpu_state state;

	return cpu_read(tid, &state) ? cpu_syscall(&state).result : -1;
}

/* Another process can change the borrowed code, say to run a setuid program that we would then
 * steer. */
static bool enters(pid_t tid, const struct cpu_syscall *made)
{
	struct cpu_state state;
	int status;

	if (!advance(tid, &status) || !cpu_read(tid, &state))
		return false;

	struct cpu_syscall entered = cpu_syscall(&state);
	bool same = entered.number == made->number;

	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		same &= (unsigned long)entered.arguments[i] == (unsigned long)made->arguments[i];
	return same;
}

/* Runs the prepared call to its end, or to the birth of a child. Negative if it failed. */
static long run(pid_t tid, const struct cpu_syscall *made)
{
	unsigned long child = 0;
	int status;

	if (!enters(tid, made) || !advance(tid, &status))
		return -1;
	if (status == SYSCALL_STOP)
		return result_of(tid);
	if (ptrace(PTRACE_GETEVENTMSG, tid, NULL, &child))
		return -1;
	await((pid_t)child, &status);
	return (long)child;
}

static long call(const struct script *script, const struct puppet *puppet, struct cpu_syscall made)
{
	return prepare(script, puppet, made) ? run(puppet->tid, &made) : -1;
}

static void kill_and_reap(pid_t tid)
{
	int status;

	kill(tid, SIGKILL);
	while (tracee_wait(tid, &status) != WAIT_ENDED)
		continue;
}

long helper_call(const struct script *script, struct cpu_syscall made)
{
	return call(script, &script->helper, made);
}

static long employ_helper(const struct script *script)
{
	const struct puppet *helper = &script->helper;
	const struct cpu_syscall preparations[] = {
		{ CLOSE_RANGE_SYSCALL, .arguments = { 0, UINT_MAX, CLOSE_RANGE_UNSHARE } },
		{ SYS_setpgid }, /* out of reach of signals to the job */
		{ SYS_prctl, .arguments = { PR_SET_NAME, script->name } },
	};

	if (ptrace(PTRACE_SETOPTIONS, helper->tid, NULL,
		   PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL))
		return -1;
	for (size_t i = 0; i < COUNT_OF(preparations); i++)
		if (call(script, helper, preparations[i]) < 0)
			return -1;
	return script->errand->run(script, helper->tid);
}

static struct cpu_syscall reap_call(long child)
{
	return (struct cpu_syscall){ SYS_wait4, .arguments = { (uint64_t)child, 0, __WALL } };
}

/*
 * CLONE_VFORK holds the thread, and with it the frames, until the helper has ended. The helper
 * sends no signal when it does. The kernel writes its id into the frame that reaps it.
 */
static long run_in_helper(struct script *script)
{
	struct puppet starting = { script->thread.tid, script->reap_frame };
	struct cpu_syscall start =
		inject_clone(CLONE_VM | CLONE_VFORK | CLONE_FILES | CLONE_PARENT_SETTID,
			     script->helper.frame, inject_frame_argument(script->reap_frame));
	int status;

	if (ptrace(PTRACE_SETOPTIONS, starting.tid, NULL,
		   PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEVFORK) ||
	    (script->helper.tid = (pid_t)call(script, &starting, start)) <= 0)
		return -1;

	long result = employ_helper(script);

	kill_and_reap(script->helper.tid);
	if (advance(starting.tid, &status))
		call(script, &script->thread, reap_call(result_of(starting.tid)));
	return result;
}

/* The thread's own frame lies lowest, since a signal handler would use the bytes below it. */
static bool write_frames(struct script *script, int memory, const struct thread *thread,
			 uint64_t blocked)
{
	const struct loan *loan = script->loan;
	const struct gadgets *gadgets = &loan->gadgets;
	const struct cpu_state *own = &loan->tracee->resumed;
	AUTO_BUFFER bytes = { 0 };
	struct scratch scratch = { loan->scratch, &bytes, loan->scratch + FRAMES_ROOM };
	struct cpu_state next = inject_restarted(own);
	struct cpu_syscall reap = reap_call(INT_MAX), leave = { SYS_exit };

	script->thread.frame = inject_add_frame(&scratch, gadgets, &next, blocked);
	next = inject_call(own, gadgets, &reap, script->thread.frame);
	script->reap_frame = inject_add_frame(&scratch, gadgets, &next, ALL_SIGNALS);
	next = inject_call(own, gadgets, &leave, 0);
	script->helper.frame = inject_add_frame(&scratch, gadgets, &next, ALL_SIGNALS);
	script->answer = scratch.address + bytes.size;
	buffer_add(&bytes, NULL, sizeof(int));
	script->name = scratch.address + bytes.size;
	buffer_add(&bytes, COPY_NAME, sizeof(COPY_NAME));
	buffer_align(&bytes, FRAMES_ROOM);
	return inject_add_vector_state(&bytes, thread) && bytes.size <= LOAN_SCRATCH_SIZE &&
	       file_write_at(memory, bytes.data, bytes.size, scratch.address);
}

bool helper_wipe_traces(int memory, const struct loan *loan)
{
	static const uint8_t zeros[LOAN_SCRATCH_SIZE];

	return file_write_at(memory, zeros, sizeof(zeros), loan->scratch);
}

static bool set_blocked(pid_t tid, uint64_t blocked)
{
	return !ptrace(PTRACE_SETSIGMASK, tid, sizeof(blocked), &blocked);
}

/* Signals are blocked only while the registers lead to a frame that unblocks them. */
static const char *perform(struct script *script, int memory)
{
	struct cpu_syscall ask = { SYS_prctl,
				   .arguments = { PR_GET_CHILD_SUBREAPER, script->answer } };
	int adopts_orphans = 0;

	if (!prepare(script, &script->thread, ask) ||
	    !set_blocked(script->thread.tid, ALL_SIGNALS) || run(script->thread.tid, &ask) < 0 ||
	    pread(memory, &adopts_orphans, sizeof(int), (off_t)script->answer) != sizeof(int))
		return "it refused a system call";
	if (adopts_orphans && script->errand->leaves_orphan)
		return "it is a subreaper, and would inherit the copy";
	script->errand->result = run_in_helper(script);
	return NULL;
}

struct error *helper_run(const struct target *target, const struct loan *loan,
			 const struct thread *thread, struct errand *errand)
{
	pid_t tid = loan->tracee->tid;
	struct script script = { .loan = loan, .errand = errand, .thread.tid = tid };
	AUTO_CLOSE memory = openat(target->directory, "mem", O_RDWR | O_CLOEXEC);
	uint64_t blocked = 0;
	timer_t ticker;

	errand->result = -1;
	errand->obstacle = "its thread's state cannot be saved";
	if (ptrace(PTRACE_GETSIGMASK, tid, sizeof(blocked), &blocked) ||
	    !write_frames(&script, memory, thread, blocked))
		return NULL;
	TRY(ticker_start(&ticker));
	errand->obstacle = perform(&script, memory);
	ticker_stop(ticker);
	if (!set_blocked(tid, blocked) || !cpu_write(tid, &loan->tracee->resumed))
		return error_new("process %d ended or stopped answering during the capture",
				 target->pid);
	helper_wipe_traces(memory, loan);
	return NULL;
}
