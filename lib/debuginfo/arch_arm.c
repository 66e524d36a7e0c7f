#include "lib/debuginfo/arch.h"

static const struct register_group registers[] = {
	{ "r", 0, NT_PRSTATUS, 0, 4, .count = 13 },
	{ "sp", 13, NT_PRSTATUS, 52, 4 },
	{ "lr", 14, NT_PRSTATUS, 56, 4 },
	{ "pc", 15, NT_PRSTATUS, 60, 4 },
	{ "cpsr", NO_DWARF, NT_PRSTATUS, 64, 4 },
	{ "s", 64, NT_ARM_VFP, 0, 4, .count = 32 },
	{ "d", 256, NT_ARM_VFP, 0, 8, .count = 32 },
	{ "fpscr", NO_DWARF, NT_ARM_VFP, 256, 4 },
	{ "tpidruro", NO_DWARF, NT_ARM_TLS, 0, 4 },
	{ 0 },
};

const struct arch arch_arm = {
	.name = "arm",
	.machine = EM_ARM,
	.word_size = 4,
	.registers = registers,
	.pc_name = "pc",
	.thread_pointer_name = "tpidruro",
	.sp = 13,
	.frame_pointer = 11,
	.pc = 15,
	.link = 14,
	.frame_registers = 16,
	.preserved = { REGISTER_SPAN(4, 11) },
	.code_address_flags = 1, /* Thumb */
	.tls = { .block_offset = 8 },
	.syscall_arguments = { 0, 1, 2, 3, 4, 5 },
	.syscall_table = AUDIT_ARCH_ARM,
	.syscall_code = { LITERAL_BYTES("\0\0\0\xef"), LITERAL_BYTES("\0\xdf") },
	.syscall_number = 7,
};
