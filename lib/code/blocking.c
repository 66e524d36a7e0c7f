#include "lib/code/blocking.h"

#include "lib/base/text.h"
#include "lib/debuginfo/unwind.h"

#include <linux/futex.h>

#define LONGEST_SPIN_LOOP 12
#define FUTEX_LOCK_PI_BY_CLOCK 13

static bool is_futex_sleep(uint64_t operation)
{
	int command = (int)operation & FUTEX_CMD_MASK;

	return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
}

static bool is_futex_lock(uint64_t operation)
{
	int command = (int)operation & FUTEX_CMD_MASK;

	return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI_BY_CLOCK;
}

static bool has_timeout(const char *syscall, const uint64_t *arguments)
{
	enum { ALWAYS = -1 };
	static const struct {
		const char *name;
		int argument;
		bool is_pointer;
	} timed[] = {
		{ "nanosleep", ALWAYS },
		{ "clock_nanosleep", ALWAYS },
		{ "clock_nanosleep_time64", ALWAYS },
		{ "restart_syscall", ALWAYS },
		{ "poll", 2 },
		{ "epoll_wait", 3 },
		{ "epoll_pwait", 3 },
		{ "futex", 3, true },
		{ "futex_time64", 3, true },
		{ "ppoll", 2, true },
		{ "select", 4, true },
		{ "_newselect", 4, true },
		{ "pselect6", 4, true },
		{ "epoll_pwait2", 3, true },
		{ "rt_sigtimedwait", 2, true },
		{ "semtimedop", 3, true },
	};

	for (size_t i = 0; i < COUNT_OF(timed); i++)
		if (text_equal(syscall, timed[i].name))
			return timed[i].argument == ALWAYS ||
			       (timed[i].is_pointer ? arguments[timed[i].argument] != 0
						    : (int)arguments[timed[i].argument] >= 0);
	return false;
}

static void examine_syscall(struct program *program, struct blockage *blockage)
{
	const uint64_t *arguments = blockage->arguments;
	bool restarted = text_equal(blockage->syscall, "restart_syscall");

	blockage->timed |= has_timeout(blockage->syscall, arguments);
	if (!restarted && !text_starts_with(blockage->syscall, "futex"))
		return;

	struct maybe now = program_read_number(program, arguments[0], 4);
	bool unchanged = is_futex_sleep(arguments[1]) && now.value == (uint32_t)arguments[2];

	/* After any stop, a timed wait goes on under another name, but with the same arguments. */
	if (restarted && !(now.known && unchanged && arguments[3]))
		return;
	blockage->syscall = "futex";
	if (!is_futex_sleep(arguments[1]) && !is_futex_lock(arguments[1])) {
		blockage->syscall = NULL; /* it is waking others */
		return;
	}
	blockage->word = arguments[0];
	blockage->expected = (uint32_t)(is_futex_lock(arguments[1]) ? now.value : arguments[2]);
	blockage->value = now.known ? (uint32_t)now.value : blockage->expected;
	blockage->timed |= blockage->value != blockage->expected; /* it may be being woken */
}

/* Depth first, for a short way back to `start`. Returns its length, or 0. */
static size_t find_loop(struct program *program, uint64_t start, uint64_t at,
			struct instruction *path, size_t length, unsigned *budget)
{
	struct instruction *here = &path[length];

	if (length && at == start)
		return length;
	if (length == LONGEST_SPIN_LOOP || !*budget || !instruction_decode(program, at, here) ||
	    here->action == ACTION_CALL || here->action == ACTION_SYSCALL ||
	    here->action == ACTION_RETURN)
		return 0;
	--*budget;

	size_t found = here->action == ACTION_JUMP ? 0
						   : find_loop(program, start, here->range.end,
							       path, length + 1, budget);

	if (!found && (here->action == ACTION_JUMP || here->action == ACTION_BRANCH) &&
	    here->first.kind == ARGUMENT_CONSTANT)
		found = find_loop(program, start, here->first.number, path, length + 1, budget);
	return found;
}

/* The value that the loop compares its word with, if that is in a register. */
static struct maybe awaited_value(const struct tracker *tracker, const struct instruction *loop,
				  size_t length, const struct instruction *load)
{
	for (const struct instruction *test = loop; test < loop + length; test++) {
		const struct argument *sides[] = { &test->first, &test->second };

		for (size_t i = 0; i < 2 && test->action == ACTION_COMPARE; i++) {
			bool is_word = test == load ? sides[i]->kind == ARGUMENT_MEMORY
						    : sides[i]->kind == ARGUMENT_REGISTER &&
							      load->changes >> sides[i]->base & 1;

			if (is_word && sides[!i]->kind == ARGUMENT_REGISTER &&
			    sides[!i]->base != sides[i]->base)
				return tracker_register(tracker, sides[!i]->base);
		}
	}
	return (struct maybe){ 0 };
}

/* A loop that pauses, and reads one word at an address that it does not change. */
static void examine_loop(struct program *program, struct blockage *blockage)
{
	struct instruction loop[LONGEST_SPIN_LOOP + 1];
	unsigned budget = 8 * LONGEST_SPIN_LOOP, loads = 0;
	size_t length = find_loop(program, blockage->pc, blockage->pc, loop, 0, &budget);
	struct tracker steady = blockage->tracker;
	const struct instruction *load = NULL;
	bool pauses = false;

	for (const struct instruction *next = loop; next < loop + length; next++) {
		steady.known &= (uint16_t)~next->changes;
		pauses |= next->action == ACTION_PAUSE;
		if (next->action != ACTION_NOTHING &&
		    (next->first.kind == ARGUMENT_MEMORY || next->second.kind == ARGUMENT_MEMORY)) {
			load = next;
			loads++;
		}
	}
	if (!pauses || loads != 1)
		return;

	struct maybe word = tracker_address(
		&steady, load->first.kind == ARGUMENT_MEMORY ? &load->first : &load->second);
	struct maybe now = program_read_number(program, word.value, 4),
		     awaited = awaited_value(&steady, loop, length, load);

	if (word.known && (!now.known || !awaited.known || now.value == (uint32_t)awaited.value)) {
		blockage->spinning = true;
		blockage->word = word.value;
		blockage->value = blockage->expected =
			(uint32_t)(now.known ? now.value : awaited.value);
	}
}

/* For a handler, the kernel sets the call up to be made again. gfortran's then returns, and dies
 * there. */
static void enter_interrupted_frame(struct program *program, const struct frame *frame,
				    struct blockage *blockage)
{
	struct instruction next;

	*blockage = (struct blockage){ tracker_at_frame(frame), frame->pc };
	if (!instruction_decode(program, frame->pc, &next) || next.action != ACTION_SYSCALL)
		return;
	blockage->syscall = arch_syscall_name(program->arch, frame_register(frame, RAX).value);
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		blockage->arguments[i] =
			frame_register(frame, (uint64_t)program->arch->syscall_arguments[i]).value;
}

static void look_beneath_handler(struct program *program, const struct thread *thread,
				 struct blockage *blockage)
{
	struct trace trace;

	trace_unwind(&trace, program, thread);

	const struct frame *scene = trace_scene(&trace);

	if (scene && (scene != trace.frames.items || !thread->syscall.known))
		enter_interrupted_frame(program, scene, blockage);
	array_free(&trace.frames);
}

/* Also finds the call in a core that names none. */
static void find_rewound_call(struct program *program, const struct thread *thread,
			      struct blockage *blockage)
{
	const struct arch *arch = program->arch;
	uint8_t code[4];

	if (!arch->syscall_code->size || text_equal(thread->state, "running") ||
	    program_read(program, blockage->pc, code, sizeof(code)) < sizeof(code) ||
	    !(arch_is_syscall(arch, (struct bytes){ code, 4 }) ||
	      arch_is_syscall(arch, (struct bytes){ code, 2 })))
		return;

	struct maybe number =
		thread_numbered_register(program->device, thread, arch->syscall_number);

	if (!number.known)
		return;
	blockage->syscall = arch_syscall_name(arch, number.value);
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		blockage->arguments[i] = thread_numbered_register(program->device, thread,
								  arch->syscall_arguments[i])
						 .value;
}

/* Job control may have stopped a thread just as its call ended. */
static bool is_in_syscall(const struct device *device, const struct thread *thread)
{
	if (!thread->syscall_name || !text_equal(thread->state, "stopped"))
		return !text_equal(thread->state, "running");
	return syscall_was_waiting(thread->syscall_name,
				   sign_extend(thread_numbered_register(device, thread, RAX).value,
					       device->encoding.word_size * 8U));
}

struct blockage thread_blockage(struct program *program, const struct thread *thread)
{
	struct blockage blockage = { .pc = thread_pc(program->device, thread).value };

	if (!program->arch)
		return blockage;
	if (is_in_syscall(program->device, thread))
		blockage.syscall = thread->syscall_name;
	blockage.timed = text_equal(thread->state, "uninterruptible");
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		blockage.arguments[i] = thread->syscall_arguments[i].value;
	find_rewound_call(program, thread, &blockage);
	if (program->arch == &arch_x86_64) {
		uint64_t registers[MOST_FRAME_REGISTERS];
		struct frame frame = { .registers = registers };

		frame_from_registers(&frame, program, thread);
		blockage.tracker = tracker_at_frame(&frame);
		if (thread->fault)
			look_beneath_handler(program, thread, &blockage);
	}
	if (blockage.syscall)
		examine_syscall(program, &blockage);
	else
		examine_loop(program, &blockage);
	return blockage;
}
