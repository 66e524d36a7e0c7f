/*
 * Before a thread stops, these kernels forget its system call. If the call is to start again, they
 * have also put back its first argument, and the pc. So the code at the pc tells what it was doing.
 */
#include "capture/linux/cpu.h"
#include "capture/linux/procfs.h"
#include "lib/base/file.h"

#include <signal.h>
#include <sys/ptrace.h>

/* Requests for 32-bit tracers, and notes that older headers lack. */
#define GET_THREAD_AREA ((enum __ptrace_request)22)
#define SET_SYSCALL ((enum __ptrace_request)23)
enum { NT_ZT = 0x40d, NT_FPMR, NT_POE, NT_GCS };

enum { WIDE_NUMBER = 8, WIDE_SP = 31, WIDE_PC, WIDE_FLAGS };
enum { NARROW_NUMBER = 7, NARROW_SP = 13, NARROW_PC = 15, NARROW_FLAGS, NARROW_FIRST_ARGUMENT };
enum { THUMB = 0x20, THUMB_CONDITIONS = 0x0600fc00, BRANCH_TYPE = 0xc00 };

#define VECTOR_HEADER_SIZE 16

static const struct arch *arch_for(bool compatibility_mode)
{
	return compatibility_mode ? &arch_arm : &arch_aarch64;
}

static uint64_t get(const struct cpu_state *state, size_t wide, size_t narrow)
{
	return state->compatibility_mode ? state->registers.narrow[narrow]
					 : state->registers.wide[wide];
}

static void set(struct cpu_state *state, size_t wide, size_t narrow, uint64_t value)
{
	if (state->compatibility_mode)
		state->registers.narrow[narrow] = (uint32_t)value;
	else
		state->registers.wide[wide] = value;
}

/* Not the keys of pointer authentication, which are secrets that no debugger needs. */
const uint32_t *cpu_register_sets(const struct cpu_state *state)
{
	static const uint32_t wide[] = { NT_FPREGSET,
					 NT_ARM_TLS,
					 NT_ARM_SVE,
					 NT_ARM_SSVE,
					 NT_ARM_ZA,
					 NT_ZT,
					 NT_FPMR,
					 NT_ARM_PAC_MASK,
					 NT_ARM_PAC_ENABLED_KEYS,
					 NT_ARM_TAGGED_ADDR_CTRL,
					 NT_POE,
					 NT_GCS,
					 0 };
	static const uint32_t narrow[] = { NT_ARM_VFP, NT_ARM_TLS, 0 };

	return state->compatibility_mode ? narrow : wide;
}

void cpu_describe(bool compatibility_mode, struct device *host)
{
	host->machine = arch_for(compatibility_mode)->machine;
	host->encoding.word_size = arch_for(compatibility_mode)->word_size;
}

bool cpu_read_set(pid_t tid, uint32_t type, struct iovec *set)
{
	/* The kernel claims to fill any buffer with these, but they start with their size. */
	if (type == NT_ARM_SVE || type == NT_ARM_SSVE || type == NT_ARM_ZA) {
		if (ptrace(PTRACE_GETREGSET, tid, (long)type,
			   &(struct iovec){ set->iov_base, VECTOR_HEADER_SIZE }))
			return false;
		set->iov_len =
			to_size(MIN(set->iov_len, round_up(bytes_to_number(set->iov_base, 4, false),
							   VECTOR_HEADER_SIZE)));
	}
	if (!ptrace(PTRACE_GETREGSET, tid, (long)type, set))
		return true;
	set->iov_len = sizeof(uint32_t);
	return type == NT_ARM_TLS && !ptrace(GET_THREAD_AREA, tid, NULL, set->iov_base);
}

static size_t call_size(const struct cpu_state *state)
{
	return state->compatibility_mode && state->registers.narrow[NARROW_FLAGS] & THUMB ? 2 : 4;
}

static bool is_call_at(pid_t tid, const struct cpu_state *state, uint64_t address)
{
	long code = ptrace(PTRACE_PEEKTEXT, tid, (uintptr_t)address, NULL);

	return arch_is_syscall(arch_for(state->compatibility_mode),
			       (struct bytes){ (const uint8_t *)&code, call_size(state) });
}

static bool cancel_call(pid_t tid)
{
	int none = -1;

	return !ptrace(PTRACE_SETREGSET, tid, (long)NT_ARM_SYSTEM_CALL,
		       &(struct iovec){ &none, sizeof(none) }) ||
	       !ptrace(SET_SYSCALL, tid, NULL, (long)none);
}

static bool is_for_a_handler(pid_t tid, const siginfo_t *stop)
{
	if (stop->si_code >> 8 > 0 ||
	    (stop->si_signo == SIGTRAP && stop->si_code == (SIGTRAP | 0x80)))
		return false;

	AUTO_CLOSE directory = proc_open(tid);
	AUTO_FREE char *status = file_read(directory, "status", NULL);

	return strtoull(proc_field(status, "SigCgt") ?: "-1", NULL, 16) >> (stop->si_signo - 1) & 1;
}

/*
 * AArch64 keeps it in no register set. From Linux 5.3 it tells at a seccomp stop, and goes by the
 * stop's description, which a tracer may change. No handler must see that, should we die meanwhile.
 */
static struct maybe read_first_argument(pid_t tid, const struct cpu_state *state)
{
	siginfo_t stop,
		seccomp = { .si_signo = SIGTRAP, .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8 };
	struct __ptrace_syscall_info call = { 0 };

	if (state->compatibility_mode)
		return known(state->registers.narrow[NARROW_FIRST_ARGUMENT]);
	if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &stop) || is_for_a_handler(tid, &stop) ||
	    ptrace(PTRACE_SETSIGINFO, tid, NULL, &seccomp))
		return (struct maybe){ 0 };
	ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(call), &call);
	ptrace(PTRACE_SETSIGINFO, tid, NULL, &stop);
	return (struct maybe){ call.seccomp.args[0], call.op == PTRACE_SYSCALL_INFO_SECCOMP };
}

bool cpu_read(pid_t tid, struct cpu_state *ret)
{
	struct iovec general = { &ret->registers, sizeof(ret->registers) };

	*ret = (struct cpu_state){ 0 };
	if (!cpu_read_set(tid, NT_PRSTATUS, &general))
		return false;
	ret->compatibility_mode = general.iov_len == sizeof(ret->registers.narrow);
	cpu_read_set(tid, NT_ARM_TLS,
		     &(struct iovec){ &ret->thread_pointer, sizeof(ret->thread_pointer) });
	ret->first_argument = known(get(ret, 0, 0));
	if (is_call_at(tid, ret, cpu_pc(ret)))
		ret->call = CALL_REWOUND;
	else if (is_call_at(tid, ret, cpu_pc(ret) - call_size(ret)))
		ret->call = CALL_RETURNED;
	if (ret->call == CALL_RETURNED)
		ret->first_argument = read_first_argument(tid, ret);
	return true;
}

struct bytes cpu_general_registers(const struct cpu_state *state)
{
	return (struct bytes){ (const uint8_t *)&state->registers,
			       state->compatibility_mode ? sizeof(state->registers.narrow)
							 : sizeof(state->registers.wide) };
}

bool cpu_write(pid_t tid, const struct cpu_state *state)
{
	struct bytes general = cpu_general_registers(state);

	return !ptrace(PTRACE_SETREGSET, tid, (long)NT_PRSTATUS,
		       &(struct iovec){ (void *)general.data, general.size }) &&
	       (state->call != CALL_CANCELLED || cancel_call(tid));
}

uint64_t cpu_pc(const struct cpu_state *state)
{
	return get(state, WIDE_PC, NARROW_PC);
}

uint64_t cpu_sp(const struct cpu_state *state)
{
	return get(state, WIDE_SP, NARROW_SP);
}

uint64_t cpu_thread_pointer(const struct cpu_state *state)
{
	return state->thread_pointer;
}

struct cpu_syscall cpu_syscall(const struct cpu_state *state)
{
	struct cpu_syscall call = { -1, .arguments = { state->first_argument.value } };

	if (state->call == CALL_REWOUND || state->call == CALL_RETURNED)
		call.number = (int32_t)get(state, WIDE_NUMBER, NARROW_NUMBER);
	call.result = state->call == CALL_REWOUND ? RESTART_SYS
		      : state->compatibility_mode ? (int32_t)get(state, 0, 0)
						  : (long)get(state, 0, 0);
	for (size_t i = 1; i < SYSCALL_ARGUMENTS; i++)
		call.arguments[i] = get(state, i, i);
	return call;
}

const char *cpu_syscall_name(long number, bool compatibility_mode)
{
	return arch_syscall_name(arch_for(compatibility_mode), (uint64_t)number);
}

void cpu_set_pc(struct cpu_state *state, uint64_t pc)
{
	set(state, WIDE_PC, NARROW_PC, pc);
}

void cpu_set_syscall_result(struct cpu_state *state, long result)
{
	set(state, 0, 0, (uint64_t)result);
}

void cpu_rewind_call(struct cpu_state *state)
{
	set(state, 0, 0, state->first_argument.value);
	cpu_set_pc(state, cpu_pc(state) - call_size(state));
	state->call = CALL_REWOUND;
}

bool cpu_same_registers(const struct cpu_state *a, const struct cpu_state *b)
{
	return !memcmp(&a->registers, &b->registers,
		       a->compatibility_mode ? NARROW_PC * sizeof(uint32_t)
					     : WIDE_PC * sizeof(uint64_t));
}

/* The end of an exec or of a cancelled call overwrites register 0, so the code fills it from 4. */
uint64_t cpu_aim_last_call(struct cpu_state *state, uint64_t entry, enum cpu_last_call call,
			   const uint64_t arguments[3], uint8_t code[CPU_LAST_CALL_SIZE])
{
	static const uint64_t numbers[][2] = {
		[LAST_CALL_EXIT] = { 94, 248 }, [LAST_CALL_EXEC] = { 221, 11 }
	};
	/* mov, svc and udf; for 32 bits in Thumb code, which any entry point is aligned for. */
	static const uint32_t codes[][CPU_LAST_CALL_SIZE / 4] = { { 0xaa0403e0, 0xd4000001, 0 },
								  { 0xdf004620, 0xdefe } };
	uint64_t flags = get(state, WIDE_FLAGS, NARROW_FLAGS), address = round_down(entry, 2);

	memcpy(code, codes[state->compatibility_mode], CPU_LAST_CALL_SIZE);
	set(state, 4, 4, arguments[0]);
	set(state, 1, 1, arguments[1]);
	set(state, 2, 2, arguments[2]);
	set(state, WIDE_NUMBER, NARROW_NUMBER, numbers[call][state->compatibility_mode]);
	set(state, WIDE_FLAGS, NARROW_FLAGS,
	    state->compatibility_mode ? (flags & ~(uint64_t)THUMB_CONDITIONS) | THUMB
				      : flags & ~(uint64_t)BRANCH_TYPE);
	cpu_set_pc(state, address);
	state->call = CALL_CANCELLED;
	return address;
}
