#include "capture/linux/cpu.h"

#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>

#define USER32_CODE_SEGMENT 0x23

const uint32_t *cpu_register_sets(const struct cpu_state *state)
{
	static const uint32_t native[] = { NT_FPREGSET, NT_X86_XSTATE, 0 };
	static const uint32_t compatible[] = { NT_FPREGSET, NT_PRXFPREG, NT_386_TLS, NT_X86_XSTATE,
					       0 };

	return state->compatibility_mode ? compatible : native;
}

void cpu_describe(bool compatibility_mode, struct device *host)
{
	host->machine = compatibility_mode ? EM_386 : EM_X86_64;
	host->encoding.word_size = compatibility_mode ? 4 : 8;
}

bool cpu_read(pid_t tid, struct cpu_state *ret)
{
	if (ptrace(PTRACE_GETREGS, tid, NULL, &ret->registers))
		return false;
	ret->compatibility_mode = ret->registers.cs == USER32_CODE_SEGMENT;
	return true;
}

bool cpu_write(pid_t tid, const struct cpu_state *state)
{
	return !ptrace(PTRACE_SETREGS, tid, NULL, &state->registers);
}

bool cpu_read_set(pid_t tid, uint32_t type, struct iovec *set)
{
	return !ptrace(PTRACE_GETREGSET, tid, (long)type, set);
}

struct bytes cpu_general_registers(const struct cpu_state *state)
{
	return (struct bytes){ (const uint8_t *)&state->registers,
			       state->compatibility_mode ? 0 : sizeof(state->registers) };
}

uint64_t cpu_pc(const struct cpu_state *state)
{
	return state->registers.rip;
}

uint64_t cpu_sp(const struct cpu_state *state)
{
	return state->registers.rsp;
}

uint64_t cpu_thread_pointer(const struct cpu_state *state)
{
	return state->compatibility_mode ? state->registers.gs_base : state->registers.fs_base;
}

struct cpu_syscall cpu_syscall(const struct cpu_state *state)
{
	const struct user_regs_struct *r = &state->registers;

	if (state->compatibility_mode)
		return (struct cpu_syscall){ (int32_t)r->orig_rax,
					     (int32_t)r->rax,
					     { r->rbx, r->rcx, r->rdx, r->rsi, r->rdi, r->rbp } };
	return (struct cpu_syscall){ (int32_t)r->orig_rax,
				     (long)r->rax,
				     { r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9 } };
}

const char *cpu_syscall_name(long number, bool compatibility_mode)
{
	return arch_syscall_name(compatibility_mode ? &arch_i386 : &arch_x86_64, (uint64_t)number);
}

void cpu_set_pc(struct cpu_state *state, uint64_t pc)
{
	state->registers.rip = pc;
}

void cpu_set_syscall_result(struct cpu_state *state, long result)
{
	state->registers.rax = (uint64_t)result;
}

bool cpu_same_registers(const struct cpu_state *a, const struct cpu_state *b)
{
	return !memcmp(&a->registers, &b->registers, offsetof(struct user_regs_struct, orig_rax));
}

uint64_t cpu_aim_last_call(struct cpu_state *state, uint64_t entry, enum cpu_last_call call,
			   const uint64_t arguments[3], uint8_t code[CPU_LAST_CALL_SIZE])
{
	static const uint64_t numbers[][2] = {
		[LAST_CALL_EXIT] = { 231, 252 }, [LAST_CALL_EXEC] = { 59, 11 }
	};
	const uint64_t move_to_eax = 0xb8, syscall = 0x050f, int_80 = 0x80cd, halt = 0xf4;
	struct user_regs_struct *r = &state->registers;

	r->rdi = r->rbx = arguments[0];
	r->rsi = r->rcx = arguments[1];
	r->rdx = arguments[2];
	r->orig_rax = UINT64_MAX; /* nothing is to be restarted */
	r->rip = entry;

	uint64_t words[CPU_LAST_CALL_SIZE / 8] = {
		move_to_eax | numbers[call][state->compatibility_mode] << 8 |
		(state->compatibility_mode ? int_80 : syscall) << 40 | halt << 56
	};

	memcpy(code, words, sizeof(words));
	return entry;
}
