#include "lib/debuginfo/arch.h"

enum { DWARF_VG = 46, DWARF_FFR, DWARF_P0, DWARF_Z0 = 96 };
/* The header of a set of scalable vectors. */
enum { LENGTH_AT = 8, FLAGS_AT = 12, HEADER_SIZE = 16, HOLDS_VECTORS = 1, LONGEST_VECTOR = 256 };

static const struct register_group registers[] = {
	{ "x", 0, NT_PRSTATUS, 0, 8, .count = 31 },
	{ "sp", 31, NT_PRSTATUS, 248, 8 },
	{ "pc", 32, NT_PRSTATUS, 256, 8 },
	{ "cpsr", NO_DWARF, NT_PRSTATUS, 264, 8 },
	{ "v", 64, NT_FPREGSET, 0, 16, .count = 32 },
	{ "fpsr", NO_DWARF, NT_FPREGSET, 512, 4 },
	{ "fpcr", NO_DWARF, NT_FPREGSET, 516, 4 },
	{ "tpidr", NO_DWARF, NT_ARM_TLS, 0, 8 },
	{ "tpidr2", NO_DWARF, NT_ARM_TLS, 8, 8 },
	{ "pauth_dmask", NO_DWARF, NT_ARM_PAC_MASK, 0, 8 },
	{ "pauth_cmask", NO_DWARF, NT_ARM_PAC_MASK, 8, 8 },
	{ "tag_ctl", NO_DWARF, NT_ARM_TAGGED_ADDR_CTRL, 0, 8 },
	{ 0 },
};

/* clang-format off */
static const int8_t signal_layout[] = {
	0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25,
	26, 27, 28, 29, 30, 31, SAVED_PC,
};
/* clang-format on */

static size_t header_field(const struct thread *thread, uint32_t set, size_t offset)
{
	struct bytes field = register_set_slice(thread, set, offset, 2);

	return (size_t)bytes_to_number(field.data, field.size, false);
}

/* In streaming mode, the vectors are those of the matrix unit. */
static uint32_t scalable_set(const struct thread *thread)
{
	return header_field(thread, NT_ARM_SSVE, FLAGS_AT) & HOLDS_VECTORS &&
			       thread_registers(thread, NT_ARM_SSVE).size > HEADER_SIZE
		       ? NT_ARM_SSVE
		       : NT_ARM_SVE;
}

/* The length of a vector in units of 8 bytes, which gives the size of frames that hold some. */
static struct bytes vector_granules(const struct thread *thread, int dwarf)
{
	static const uint8_t even[][8] = { { 2 },  { 4 },  { 6 },  { 8 },  { 10 }, { 12 },
					   { 14 }, { 16 }, { 18 }, { 20 }, { 22 }, { 24 },
					   { 26 }, { 28 }, { 30 }, { 32 } };
	size_t length =
		dwarf == DWARF_VG ? header_field(thread, scalable_set(thread), LENGTH_AT) : 0;

	return length && length % 16 == 0 && length <= LONGEST_VECTOR
		       ? (struct bytes){ even[length / 16 - 1], sizeof(*even) }
		       : (struct bytes){ 0 };
}

/* The kernel has z, p and ffr only for a thread that has used them since its last system call. */
static void add_scalable(const struct thread *thread, struct arena *arena, register_list *out)
{
	uint32_t set = scalable_set(thread);
	struct cursor cursor = { thread_registers(thread, set) };
	struct bytes granules = vector_granules(thread, DWARF_VG);
	size_t length = header_field(thread, set, LENGTH_AT);

	if (!granules.size)
		return;
	array_add(out, "vg", DWARF_VG, granules);
	cursor_take(&cursor, HEADER_SIZE);
	if (!(header_field(thread, set, FLAGS_AT) & HOLDS_VECTORS) ||
	    cursor.left.size < 32 * length + 17 * length / 8)
		return;
	for (int i = 0; i < 32; i++)
		array_add(out, arena_format(arena, "z%d", i), DWARF_Z0 + i,
			  cursor_take(&cursor, length));
	for (int i = 0; i < 16; i++)
		array_add(out, arena_format(arena, "p%d", i), DWARF_P0 + i,
			  cursor_take(&cursor, length / 8));
	array_add(out, "ffr", DWARF_FFR, cursor_take(&cursor, length / 8));
}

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
	.preserved = { REGISTER_SPAN(19, 29) | REGISTER_BIT(DWARF_VG), REGISTER_SPAN(72, 79) },
	/* The record may lie anywhere in its frame, so the caller's sp stays unknown. */
	.frame_record = { true, 0, 8, 0 },
	.code_address_flags = UINT64_C(0xffff) << 48, /* pointer authentication */
	.code_flags_name = "pauth_cmask",
	.signal_stubs = { { LITERAL_BYTES("\x68\x11\x80\xd2\x01\0\0\xd4"), 312, signal_layout,
			    COUNT_OF(signal_layout) } },
	.tls = { .block_offset = 16 },
	.syscall_arguments = { 0, 1, 2, 3, 4, 5 },
	.syscall_table = AUDIT_ARCH_AARCH64,
	.syscall_code = { LITERAL_BYTES("\x01\0\0\xd4") },
	.syscall_number = 8,
	.add_composite_registers = add_scalable,
	.derived_register = vector_granules,
};
