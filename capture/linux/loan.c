#include "capture/linux/loan.h"

#include "capture/linux/fork_rules.h"
#include "lib/base/text.h"

#include <linux/rseq.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <unistd.h>

#define CODE_PIECE (64 * KIB)
#define CODE_SEARCH_LIMIT (16 * MIB)
/* Below the scratch area, for a signal that arrives before its mask is set. */
#define HANDLER_ROOM (32 * KIB)
#define STACK_NEEDED (HANDLER_ROOM + LOAN_SCRATCH_SIZE)
/* A thread's control block lies this near the top of a stack that the C library made. */
#define CONTROL_BLOCK_DEPTH (16 * KIB)
/* The kernel keeps 1 MiB free below a stack that grows. */
#define GROWTH_GAP (2 * MIB)
#define MOST_CANDIDATES 32

static bool read_exactly(const struct target *target, uint64_t address, void *data, size_t size)
{
	return pread(target->memory, data, size, (off_t)address) == (ssize_t)size;
}

static void find_pattern(struct bytes code, uint64_t address, struct bytes pattern, uint64_t *found)
{
	const uint8_t *match =
		*found ? NULL : memmem(code.data, code.size, pattern.data, pattern.size);

	if (match)
		*found = address + (uint64_t)(match - code.data);
}

static bool search_code(const struct target *target, struct range range, struct gadgets *gadgets)
{
	uint8_t piece[CODE_PIECE];

	for (uint64_t at = range.start; at < range.end && !(gadgets->syscall && gadgets->sigreturn);
	     at += CODE_PIECE) {
		struct bytes code = { piece, to_size(MIN(CODE_PIECE, range.end - at)) };

		if (!read_exactly(target, at, piece, code.size))
			break;
		find_pattern(code, at, gadget_patterns.syscall, &gadgets->syscall);
		for (size_t i = 0; i < COUNT_OF(gadget_patterns.sigreturn); i++)
			find_pattern(code, at, gadget_patterns.sigreturn[i], &gadgets->sigreturn);
	}
	return gadgets->syscall && gadgets->sigreturn;
}

const char *loan_find_code(struct loan *loan, const struct target *target,
			   const struct regions *regions)
{
	/* The dynamic linker is small and has both sequences; a static program has them itself. */
	static const char *const likely_names[] = { "ld-", "libc.", "libc-", "" };
	uint64_t budget = CODE_SEARCH_LIMIT;

	if (inject_obstacle)
		return inject_obstacle;
	for (size_t i = 0; i < COUNT_OF(likely_names); i++) {
		array_each(region, &regions->list) {
			const struct mapping *mapping = &region->mapping;
			uint64_t size = MIN(range_size(mapping->range), budget);

			if ((mapping->flags & (MAPPING_EXECUTE | MAPPING_WRITE | MAPPING_SHARED)) !=
				    MAPPING_EXECUTE ||
			    !mapping_has_file(mapping) ||
			    !text_starts_with(basename(mapping->path), likely_names[i]))
				continue;
			budget -= size;
			if (search_code(target,
					(struct range){ mapping->range.start,
							mapping->range.start + size },
					&loan->gadgets))
				return NULL;
		}
	}
	return "its code has no system call sequence to borrow";
}

static bool still_holds(const struct target *target, const struct regions *regions,
			uint64_t address, struct bytes pattern)
{
	const struct region *region = range_find(&regions->list, address);
	uint8_t code[16];

	return region && region->mapping.flags & MAPPING_EXECUTE &&
	       read_exactly(target, address, code, pattern.size) &&
	       !memcmp(code, pattern.data, pattern.size);
}

static bool code_is_unchanged(const struct gadgets *gadgets, const struct target *target,
			      const struct regions *regions)
{
	return still_holds(target, regions, gadgets->syscall, gadget_patterns.syscall) &&
	       (still_holds(target, regions, gadgets->sigreturn, gadget_patterns.sigreturn[0]) ||
		still_holds(target, regions, gadgets->sigreturn, gadget_patterns.sigreturn[1]));
}

static bool is_main_stack(const struct region *region)
{
	return text_equal(region->mapping.path, "[stack]");
}

const struct region *proven_stack(const struct regions *regions, const struct cpu_state *state,
				  uint64_t inside)
{
	const struct region *stack = range_find(&regions->list, inside);

	if (!stack || !region_is_anonymous(stack) || !(stack->mapping.flags & MAPPING_WRITE))
		return NULL;
	if (is_main_stack(stack))
		return stack;

	struct range range = stack->mapping.range;
	const struct region *guard = range_find(&regions->list, range.start - 1);
	uint64_t control_block = cpu_thread_pointer(state);

	return guard && !(guard->mapping.flags & (MAPPING_READ | MAPPING_WRITE)) &&
			       range_has(range, control_block) &&
			       range.end - control_block <= CONTROL_BLOCK_DEPTH
		       ? stack
		       : NULL;
}

/*
 * Room just below the stack pointer is not safe: a coroutine's stack may be cut from a larger one.
 * The far end of the stack is, if nothing has ever reached it.
 */
static bool is_unused(const struct target *target, uint64_t base, uint64_t sp)
{
	static const uint8_t zeros[STACK_NEEDED];
	uint8_t bytes[STACK_NEEDED];

	return base + STACK_NEEDED + CPU_RED_ZONE <= sp &&
	       read_exactly(target, base, bytes, sizeof(bytes)) &&
	       !memcmp(bytes, zeros, sizeof(bytes));
}

static bool may_grow(const struct target *target, const struct regions *regions,
		     const struct region *stack)
{
	struct range range = stack->mapping.range;
	struct rlimit limit;

	return is_main_stack(stack) && !prlimit(target->pid, RLIMIT_STACK, NULL, &limit) &&
	       range_size(range) + 2 * STACK_NEEDED < limit.rlim_cur &&
	       (stack == regions->list.items ||
		stack[-1].mapping.range.end + GROWTH_GAP + STACK_NEEDED < range.start);
}

static uint64_t find_scratch(const struct target *target, const struct regions *regions,
			     const struct region *stack, uint64_t sp)
{
	uint64_t base = stack->mapping.range.start;

	if (is_unused(target, base, sp))
		return base + HANDLER_ROOM;
	base -= STACK_NEEDED;
	return may_grow(target, regions, stack) && is_unused(target, base, sp) ? base + HANDLER_ROOM
									       : 0;
}

/* The kernel aborts a restartable sequence only if it finds the thread still inside. */
static bool leave_restartable_sequence(const struct target *target, struct tracee *tracee)
{
	struct __ptrace_rseq_configuration area = { 0 };
	struct rseq_cs section = { 0 };
	uint64_t current = 0;

	if (ptrace(PTRACE_GET_RSEQ_CONFIGURATION, tracee->tid, sizeof(area), &area) < 0 ||
	    (area.rseq_abi_pointer &&
	     !read_exactly(target, area.rseq_abi_pointer + offsetof(struct rseq, rseq_cs), &current,
			   sizeof(current))) ||
	    (current && !read_exactly(target, current, &section, sizeof(section))))
		return false;
	if (cpu_pc(&tracee->resumed) - section.start_ip >= section.post_commit_offset)
		return true;
	cpu_set_pc(&tracee->resumed, section.abort_ip);
	return cpu_write(tracee->tid, &tracee->resumed);
}

/* sigreturn would forget the deadline that restart_syscall keeps. */
static bool can_be_interrupted(const struct tracee *tracee)
{
	return tracee->stage == TRACEE_STOPPED && !tracee->held_signal &&
	       !tracee->found.compatibility_mode &&
	       !text_equal(cpu_syscall_name(cpu_syscall(&tracee->found).number, false),
			   "restart_syscall");
}

const char *loan_find_thread(struct loan *loan, const struct tracer *tracer,
			     const struct regions *regions)
{
	const struct target *target = tracer->target;
	const char *reason = "no thread is safe to borrow";
	size_t tried = 0;

	if (!code_is_unchanged(&loan->gadgets, target, regions))
		return "its code changed";
	array_each(tracee, &tracer->tracees) {
		uint64_t sp = cpu_sp(&tracee->found);
		const struct region *stack = can_be_interrupted(tracee)
						     ? proven_stack(regions, &tracee->found, sp)
						     : NULL;

		if (!stack || tried++ >= MOST_CANDIDATES)
			continue;

		const char *objection = fork_rules_for_borrowing(target, tracee->tid);

		if (objection) {
			reason = objection;
		} else if ((loan->scratch = find_scratch(target, regions, stack, sp))) {
			loan->tracee = tracee;
			return leave_restartable_sequence(target, tracee)
				       ? NULL
				       : "the kernel is older than 5.13";
		}
	}
	return reason;
}

const struct thread *loan_thread(const struct loan *loan, const struct snapshot *snapshot)
{
	const struct thread *thread = snapshot_host(snapshot)->threads.items;

	while (thread->tid != (uint64_t)loan->tracee->tid)
		thread++;
	return thread;
}
