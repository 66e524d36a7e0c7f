#include "lib/debuginfo/arch.h"

#define GENERAL(name, dwarf, slot)                                                                 \
	{                                                                                          \
		name, dwarf, NT_PRSTATUS, (slot)*8, 8                                              \
	}

static const struct register_group registers[] = {
	{ "r", 0, NT_PRSTATUS, 0, 8, .count = 13 },
	GENERAL("r13", 13, 13),
	{ "r", 14, NT_PRSTATUS, 14 * 8, 8, .count = 18, .first = 14 },
	GENERAL("pc", NO_DWARF, 32),
	GENERAL("msr", NO_DWARF, 33),
	GENERAL("orig_r3", NO_DWARF, 34),
	GENERAL("ctr", 66, 35),
	GENERAL("lr", 65, 36),
	GENERAL("xer", NO_DWARF, 37),
	GENERAL("cr", NO_DWARF, 38),
	GENERAL("trap", NO_DWARF, 40),
	{ "f", 32, NT_FPREGSET, 0, 8, .count = 32 },
	{ "fpscr", NO_DWARF, NT_FPREGSET, 256, 8 },
	{ "vr", 1124, NT_PPC_VMX, 0, 16, .count = 32 },
	{ 0 },
};

/* clang-format off */
static const int8_t signal_layout[] = {
	0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
	26, 27, 28, 29, 30, 31, SAVED_PC, NO_DWARF, NO_DWARF, 66, 65,
};
/* clang-format on */

const struct arch arch_ppc64 = {
	.name = "ppc64",
	.machine = EM_PPC64,
	.word_size = 8,
	.registers = registers,
	.pc_name = "pc",
	.thread_pointer_name = "r13",
	.sp = 1,
	.frame_pointer = 31,
	.pc = NO_DWARF,
	.link = 65,
	.frame_registers = 68, /* a signal frame gives the pc as number 67 */
	.preserved = { REGISTER_SPAN(13, 31) | REGISTER_SPAN(46, 63) },
	/* qemu's; the kernel's stub starts by moving sp, and has unwind rules. */
	.signal_stubs = { { LITERAL_BYTES("\xac\0\0\x38\x02\0\0\x44"), 376, signal_layout,
			    COUNT_OF(signal_layout) } },
	.tls = { .table_offset = -0x7008, .block_offset = -0x7000 },
	.syscall_arguments = { 3, 4, 5, 6, 7, 8 },
};
