/* Part of cpu.h, for AArch64 and 32-bit ARM. */
#pragma once

struct cpu_state {
	union {
		uint64_t wide[34];
		uint32_t narrow[18];
	} registers;		 /* as NT_PRSTATUS holds them */
	bool compatibility_mode; /* running 32-bit code */
	uint64_t thread_pointer;
	enum { CALL_NONE, CALL_REWOUND, CALL_RETURNED, CALL_CANCELLED } call;
	struct maybe first_argument; /* which a call's result replaces */
};

#define CPU_RED_ZONE 0
#define CPU_BREAKPOINT "\0\0\x20\xd4"
#define CPU_PAST_BREAKPOINT 0

/* For a call that has returned: has the thread make it again. */
void cpu_rewind_call(struct cpu_state *state);
