#include "capture/linux/inject.h"

#include <cpuid.h>
#include <elf.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#define SYSCALL_SIZE 2

const char *const inject_obstacle = NULL;

const struct gadget_patterns gadget_patterns = {
	.syscall = LITERAL_BYTES("\x0f\x05\xc3"),
	.sigreturn = { LITERAL_BYTES("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"),
		       LITERAL_BYTES("\xb8\x0f\0\0\0\x0f\x05") },
};

enum {
	XSAVE_SOFTWARE_AREA = 464,
	XSAVE_IN_USE = 512,
	XSAVE_SMALLEST = 576,
	XSAVE_LEAF = 0xd,
	XSAVE_ON_DEMAND = 1 << 2, /* a thread has room for such a component only once it asks */
	XSAVE_LEGACY_COMPONENTS = 3,
	CONTEXT_FLAGS = 0x7, /* extended state; restore SS exactly */
};

/* The kernel's struct rt_sigframe, as far as sigreturn reads it. */
struct signal_frame {
	uint64_t return_address, flags, link;
	stack_t alternate_stack;
	struct sigcontext context;
	uint64_t blocked;
};

/* The size that the kernel expects of this thread, which may be less than ptrace gives. */
static uint32_t signal_state_size(uint64_t enabled, uint64_t in_use)
{
	uint32_t size = XSAVE_SMALLEST;

	for (unsigned component = 2; component < 64; component++) {
		unsigned length = 0, offset = 0, traits = 0, unused;

		if (!(enabled >> component & 1))
			continue;
		__cpuid_count(XSAVE_LEAF, component, length, offset, traits, unused);
		if (!(traits & XSAVE_ON_DEMAND) || in_use >> component & 1)
			size = MAX(size, offset + length);
	}
	return size;
}

bool inject_add_vector_state(struct buffer *out, const struct thread *thread)
{
	struct bytes state = thread_registers(thread, NT_X86_XSTATE);

	if (state.size < XSAVE_SMALLEST)
		return false;

	uint64_t enabled = bytes_to_number(state.data + XSAVE_SOFTWARE_AREA, 8, false);
	uint64_t in_use = bytes_to_number(state.data + XSAVE_IN_USE, 8, false);
	uint32_t size = signal_state_size(enabled, in_use);
	struct _fpx_sw_bytes software = { FP_XSTATE_MAGIC1, size + (uint32_t)FP_XSTATE_MAGIC2_SIZE,
					  in_use | XSAVE_LEGACY_COMPONENTS, size };

	if (size > state.size)
		return false;

	size_t start = out->size;

	buffer_add(out, state.data, state.size);
	memcpy(out->data + start + XSAVE_SOFTWARE_AREA, &software, sizeof(software));
	/* Kernels differ in which of the two ends they look for the mark at. */
	buffer_add_number(out, FP_XSTATE_MAGIC2, FP_XSTATE_MAGIC2_SIZE);
	buffer_set_number(out, start + size, FP_XSTATE_MAGIC2, FP_XSTATE_MAGIC2_SIZE);
	return true;
}

uint64_t inject_add_frame(struct scratch *scratch, const struct gadgets *gadgets,
			  const struct cpu_state *state, uint64_t blocked)
{
	const struct user_regs_struct *r = &state->registers;
	struct signal_frame frame = {
		.return_address = gadgets->sigreturn,
		.flags = CONTEXT_FLAGS,
		/* Invalid on purpose: sigreturn then leaves the alternate stack as it is. */
		.alternate_stack.ss_flags = SS_ONSTACK | SS_DISABLE,
		.context = { r->r8,
			     r->r9,
			     r->r10,
			     r->r11,
			     r->r12,
			     r->r13,
			     r->r14,
			     r->r15,
			     r->rdi,
			     r->rsi,
			     r->rbp,
			     r->rbx,
			     r->rdx,
			     r->rax,
			     r->rcx,
			     r->rsp,
			     r->rip,
			     r->eflags,
			     .cs = (unsigned short)r->cs,
			     .__pad0 = (unsigned short)r->ss,
			     .__fpstate_word = scratch->vector_state },
		.blocked = blocked,
	};

	buffer_align(scratch->contents, 16);
	buffer_add(scratch->contents, &frame, sizeof(frame));
	return scratch->address + scratch->contents->size - sizeof(frame);
}

uint64_t inject_frame_argument(uint64_t frame)
{
	return frame + offsetof(struct signal_frame, context.rdi);
}

struct cpu_state inject_call(const struct cpu_state *state, const struct gadgets *gadgets,
			     const struct cpu_syscall *call, uint64_t frame)
{
	struct cpu_state calling = *state;
	struct user_regs_struct *r = &calling.registers;

	r->rip = gadgets->syscall;
	r->rsp = frame;
	r->orig_rax = UINT64_MAX; /* no call to restart */
	r->eflags &= ~0x100ULL;	  /* nor a single-step trap, should the program use them */
	r->rax = (uint64_t)call->number;
	r->rdi = call->arguments[0];
	r->rsi = call->arguments[1];
	r->rdx = call->arguments[2];
	r->r10 = call->arguments[3];
	r->r8 = call->arguments[4];
	r->r9 = call->arguments[5];
	return calling;
}

struct cpu_state inject_restarted(const struct cpu_state *state)
{
	struct cpu_state restarted = *state;
	struct cpu_syscall call = cpu_syscall(state);

	if (call.number >= 0 && is_restart_result(call.result)) {
		restarted.registers.rax = state->registers.orig_rax;
		restarted.registers.rip -= SYSCALL_SIZE;
	}
	return restarted;
}

struct cpu_syscall inject_clone(uint64_t flags, uint64_t stack, uint64_t parent_tid)
{
	return (struct cpu_syscall){ SYS_clone, .arguments = { flags, stack, parent_tid } };
}
