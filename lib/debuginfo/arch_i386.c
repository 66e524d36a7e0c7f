#include "lib/debuginfo/arch.h"

#define GENERAL(name, dwarf, slot)                                                                 \
	{                                                                                          \
		name, dwarf, NT_PRSTATUS, (slot)*4, 4                                              \
	}
#define GS_SLOT 10
#define DESCRIPTOR_SIZE 16

/* clang-format off */
static const struct register_group registers[] = {
	GENERAL("eax", 0, 6), GENERAL("ecx", 1, 1), GENERAL("edx", 2, 2), GENERAL("ebx", 3, 0),
	GENERAL("esp", 4, 15), GENERAL("ebp", 5, 5), GENERAL("esi", 6, 3), GENERAL("edi", 7, 4),
	GENERAL("eip", 8, 12), GENERAL("eflags", 9, 14), GENERAL("cs", 41, 13),
	GENERAL("ss", 42, 16), GENERAL("ds", 43, 7), GENERAL("es", 40, 8), GENERAL("fs", 44, 9),
	GENERAL("gs", 45, GS_SLOT), GENERAL("orig_eax", NO_DWARF, 11),
	{ "st", 11, NT_FPREGSET, 28, 10, .count = 8 },
	{ "mxcsr", 39, NT_X86_XSTATE, 24, 4 },
	{ "xmm", 21, NT_X86_XSTATE, 160, 16, .count = 8 },
	{ 0 },
};
/* clang-format on */

static const int8_t signal_layout[] = { 7, 6, 5, 4, 3, 2, 1, 0, NO_DWARF, NO_DWARF, SAVED_PC };

static void add_vectors(const struct thread *thread, struct arena *arena, register_list *out)
{
	x86_add_vector_registers(thread, arena, out, 8, 21);
}

/* The base of the segment descriptor that gs selects. */
static struct maybe gs_base(const struct thread *thread)
{
	struct cursor gs = { register_set_slice(thread, NT_PRSTATUS, GS_SLOT * 4UL, 2) };
	struct cursor descriptors = { thread_registers(thread, NT_386_TLS) };
	uint64_t selected = cursor_number(&gs, 2) >> 3;

	while (descriptors.left.size >= DESCRIPTOR_SIZE) {
		struct cursor descriptor = { cursor_take(&descriptors, DESCRIPTOR_SIZE) };

		if (cursor_number(&descriptor, 4) == selected)
			return known(cursor_number(&descriptor, 4));
	}
	return (struct maybe){ 0 };
}

const struct arch arch_i386 = {
	.name = "i386",
	.machine = EM_386,
	.word_size = 4,
	.registers = registers,
	.pc_name = "eip",
	.sp = 4,
	.frame_pointer = 5,
	.pc = 8,
	.link = NO_DWARF,
	.frame_registers = 9,
	.preserved = { REGISTER_BIT(3) | REGISTER_SPAN(5, 7) },
	.frame_record = { true, 0, 4, 8, true },
	.signal_stubs = { { LITERAL_BYTES("\x58\xb8\x77\0\0\0\xcd\x80"), 20, signal_layout,
			    COUNT_OF(signal_layout) },
			  { LITERAL_BYTES("\xb8\xad\0\0\0\xcd\x80"), 176, signal_layout,
			    COUNT_OF(signal_layout) } },
	.tls = { .table_offset = 4, .blocks_below = true },
	.syscall_arguments = { 3, 1, 2, 6, 7, 5 },
	.syscall_number_name = "orig_eax",
	.syscall_table = AUDIT_ARCH_I386,
	.x87_long_double = true,
	.add_composite_registers = add_vectors,
	.thread_pointer = gs_base,
};
