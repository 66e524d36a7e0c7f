/* What the capture needs to know about this machine's CPU. One file per architecture provides it.
 */
#pragma once

#include "lib/debuginfo/arch.h"

#include <sys/uio.h>

/* Each defines struct cpu_state, CPU_RED_ZONE and CPU_BREAKPOINT. */
#ifdef __x86_64__
#include "capture/linux/cpu_x86_64.h"
#else
#include "capture/linux/cpu_arm.h"
#endif

struct cpu_syscall {
	long number; /* negative if the thread is in none */
	long result;
	uint64_t arguments[SYSCALL_ARGUMENTS];
};

/* The note types of the register sets that a core holds beside the general one; 0 ends them. */
const uint32_t *cpu_register_sets(const struct cpu_state *state);
void cpu_describe(bool compatibility_mode, struct device *host);

bool cpu_read(pid_t tid, struct cpu_state *ret);
bool cpu_write(pid_t tid, const struct cpu_state *state);
/* Shortens `set` to what it then holds. False, with errno, if there is none. */
bool cpu_read_set(pid_t tid, uint32_t type, struct iovec *set);
/* As a core holds them; empty if `state` has them in another form. */
struct bytes cpu_general_registers(const struct cpu_state *state);

uint64_t cpu_pc(const struct cpu_state *state);
uint64_t cpu_sp(const struct cpu_state *state);
uint64_t cpu_thread_pointer(const struct cpu_state *state);
struct cpu_syscall cpu_syscall(const struct cpu_state *state);
const char *cpu_syscall_name(long number, bool compatibility_mode);
void cpu_set_pc(struct cpu_state *state, uint64_t pc);
void cpu_set_syscall_result(struct cpu_state *state, long result);
/* As far as a signal handler gives them back unchanged. */
bool cpu_same_registers(const struct cpu_state *a, const struct cpu_state *b);

enum cpu_last_call { LAST_CALL_EXIT, LAST_CALL_EXEC };

#define CPU_LAST_CALL_SIZE 16

/* Aims `state` at a call that does not return. Returns where, at `entry`, to put `code`. */
uint64_t cpu_aim_last_call(struct cpu_state *state, uint64_t entry, enum cpu_last_call call,
			   const uint64_t arguments[3], uint8_t code[CPU_LAST_CALL_SIZE]);
