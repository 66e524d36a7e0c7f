#include "lib/debuginfo/arch.h"

#define GENERAL(name, dwarf, slot)                                                                 \
	{                                                                                          \
		name, dwarf, NT_PRSTATUS, (slot)*8, 8                                              \
	}

/* clang-format off */
static const struct register_group registers[] = {
	GENERAL("rax", 0, 10), GENERAL("rbx", 3, 5), GENERAL("rcx", 2, 11), GENERAL("rdx", 1, 12),
	GENERAL("rsi", 4, 13), GENERAL("rdi", 5, 14), GENERAL("rbp", 6, 4), GENERAL("rsp", 7, 19),
	GENERAL("r8", 8, 9), GENERAL("r9", 9, 8), GENERAL("r10", 10, 7), GENERAL("r11", 11, 6),
	GENERAL("r12", 12, 3), GENERAL("r13", 13, 2), GENERAL("r14", 14, 1), GENERAL("r15", 15, 0),
	GENERAL("rip", 16, 16), GENERAL("eflags", 49, 18), GENERAL("cs", 51, 17),
	GENERAL("ss", 52, 20), GENERAL("ds", 53, 23), GENERAL("es", 50, 24), GENERAL("fs", 54, 25),
	GENERAL("gs", 55, 26), GENERAL("fs_base", 58, 21), GENERAL("gs_base", 59, 22),
	GENERAL("orig_rax", NO_DWARF, 15),
	{ "fctrl", 65, NT_FPREGSET, 0, 2 }, { "fstat", 66, NT_FPREGSET, 2, 2 },
	{ "mxcsr", 64, NT_FPREGSET, 24, 4 },
	{ "st", 33, NT_FPREGSET, 32, 10, .count = 8, .stride = 16 },
	{ "xmm", 17, NT_FPREGSET, 160, 16, .count = 16 },
	{ 0 },
};
/* clang-format on */

static const int8_t signal_layout[] = { 8, 9, 10, 11, 12, 13, 14, 15,	   5,
					4, 6, 3,  1,  0,  2,  7,  SAVED_PC };

static void add_vectors(const struct thread *thread, struct arena *arena, register_list *out)
{
	x86_add_vector_registers(thread, arena, out, 16, 17);
}

const struct arch arch_x86_64 = {
	.name = "x86_64",
	.machine = EM_X86_64,
	.word_size = 8,
	.registers = registers,
	.pc_name = "rip",
	.thread_pointer_name = "fs_base",
	.sp = 7,
	.frame_pointer = 6,
	.pc = 16,
	.link = NO_DWARF,
	.frame_registers = 17,
	.preserved = { REGISTER_BIT(3) | REGISTER_BIT(6) | REGISTER_SPAN(12, 15) },
	.frame_record = { true, 0, 8, 16, true },
	.signal_stubs = { { LITERAL_BYTES("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"), 40, signal_layout,
			    COUNT_OF(signal_layout) } },
	.tls = { .table_offset = 8, .blocks_below = true },
	.syscall_arguments = { 5, 4, 1, 10, 8, 9 },
	.syscall_number_name = "orig_rax",
	.syscall_table = AUDIT_ARCH_X86_64,
	.x87_long_double = true,
	.add_composite_registers = add_vectors,
};
