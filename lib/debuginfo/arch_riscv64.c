#include "lib/debuginfo/arch.h"

#define GENERAL(name, number)                                                                      \
	{                                                                                          \
		name, number, NT_PRSTATUS, (number)*8, 8                                           \
	}
#define RUN(name, number, length, from)                                                            \
	{                                                                                          \
		name, number, NT_PRSTATUS, (number)*8, 8, .count = (length), .first = (from)       \
	}

/* clang-format off */
static const struct register_group registers[] = {
	{ "pc", NO_DWARF, NT_PRSTATUS, 0, 8 },
	GENERAL("ra", 1), GENERAL("sp", 2), GENERAL("gp", 3), GENERAL("tp", 4), RUN("t", 5, 3, 0),
	RUN("s", 8, 2, 0), RUN("a", 10, 8, 0), RUN("s", 18, 10, 2), RUN("t", 28, 4, 3),
	{ "f", 32, NT_FPREGSET, 0, 8, .count = 32 }, { "fcsr", NO_DWARF, NT_FPREGSET, 256, 4 },
	{ 0 },
};

static const int8_t signal_layout[] = {
	SAVED_PC, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23,
	24, 25, 26, 27, 28, 29, 30, 31,
};
/* clang-format on */

const struct arch arch_riscv64 = {
	.name = "riscv64",
	.machine = EM_RISCV,
	.word_size = 8,
	.registers = registers,
	.pc_name = "pc",
	.thread_pointer_name = "tp",
	.sp = 2,
	.frame_pointer = 8,
	.pc = NO_DWARF,
	.link = 1,
	.frame_registers = 64,
	.preserved = { REGISTER_SPAN(3, 4) | REGISTER_SPAN(8, 9) | REGISTER_SPAN(18, 27) |
		       REGISTER_SPAN(40, 41) | REGISTER_SPAN(50, 59) },
	.frame_record = { true, -16, -8, 0, true },
	.signal_stubs = { { LITERAL_BYTES("\x93\x08\xb0\x08\x73\0\0\0"), 304, signal_layout,
			    COUNT_OF(signal_layout) } },
	.tls = { .table_offset = -16 },
	.syscall_arguments = { 10, 11, 12, 13, 14, 15 },
};
