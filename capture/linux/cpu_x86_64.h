/* Part of cpu.h. */
#pragma once

#include <sys/user.h>

/* The registers of a stopped thread, as a tracer of this machine's word size sees them. */
struct cpu_state {
	struct user_regs_struct registers;
	bool compatibility_mode; /* running 32-bit code */
};

/* Bytes below the stack pointer that a function may use. */
#define CPU_RED_ZONE 128
/* For 64-bit code; and how far past its start it leaves the pc. */
#define CPU_BREAKPOINT "\xcc"
#define CPU_PAST_BREAKPOINT 1
