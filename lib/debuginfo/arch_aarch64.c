#include "lib/debuginfo/arch.h"

static const struct register_group registers[] = {
	{ "x", 0, NT_PRSTATUS, 0, 8, .count = 31 },
	{ "sp", 31, NT_PRSTATUS, 248, 8 },
	{ "pc", 32, NT_PRSTATUS, 256, 8 },
	{ "cpsr", NO_DWARF, NT_PRSTATUS, 264, 8 },
	{ "v", 64, NT_FPREGSET, 0, 16, .count = 32 },
	{ "fpsr", NO_DWARF, NT_FPREGSET, 512, 4 },
	{ "fpcr", NO_DWARF, NT_FPREGSET, 516, 4 },
	{ "tpidr", NO_DWARF, NT_ARM_TLS, 0, 8 },
	{ 0 },
};

/* clang-format off */
static const int8_t signal_layout[] = {
	0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
	26, 27, 28, 29, 30, 31, SAVED_PC,
};
/* clang-format on */

const struct arch arch_aarch64 = {
	.name = "aarch64",
	.machine = EM_AARCH64,
	.word_size = 8,
	.registers = registers,
	.pc_name = "pc",
	.thread_pointer_name = "tpidr",
	.sp = 31,
	.frame_pointer = 29,
	.pc = 32,
	.link = 30,
	.frame_registers = 80,
	.preserved = { REGISTER_SPAN(19, 29), REGISTER_SPAN(72, 79) },
	/* The record may lie anywhere in its frame, so the caller's sp stays unknown. */
	.frame_record = { true, 0, 8, 0 },
	.code_address_flags = UINT64_C(0xffff) << 48, /* pointer authentication */
	.signal_stubs = { { LITERAL_BYTES("\x68\x11\x80\xd2\x01\0\0\xd4"), 312, signal_layout,
			    COUNT_OF(signal_layout) } },
	.tls = { .block_offset = 16 },
	.syscall_arguments = { 0, 1, 2, 3, 4, 5 },
};
