#include "lib/debuginfo/arch.h"

#define ACCESS_REGISTERS_AT 144
#define FLOAT(number, dwarf)                                                                       \
	{                                                                                          \
		"f" #number, dwarf, NT_FPREGSET, 8 + (number)*8, 8                                 \
	}

/* clang-format off */
static const struct register_group registers[] = {
	{ "pswm", 64, NT_PRSTATUS, 0, 8 }, { "pswa", 65, NT_PRSTATUS, 8, 8 },
	{ "r", 0, NT_PRSTATUS, 16, 8, .count = 16 },
	{ "acr", 48, NT_PRSTATUS, ACCESS_REGISTERS_AT, 4, .count = 16 },
	{ "orig_r2", NO_DWARF, NT_PRSTATUS, 208, 8 }, { "fpc", NO_DWARF, NT_FPREGSET, 0, 4 },
	FLOAT(0, 16), FLOAT(1, 20), FLOAT(2, 17), FLOAT(3, 21), FLOAT(4, 18), FLOAT(5, 22),
	FLOAT(6, 19), FLOAT(7, 23), FLOAT(8, 24), FLOAT(9, 28), FLOAT(10, 25), FLOAT(11, 29),
	FLOAT(12, 26), FLOAT(13, 30), FLOAT(14, 27), FLOAT(15, 31),
	{ 0 },
};
/* clang-format on */

static const int8_t signal_layout[] = { SAVED_PC, 0, 1,	 2,  3,	 4,  5,	 6, 7,
					8,	  9, 10, 11, 12, 13, 14, 15 };

/* The first two access registers hold its halves. */
static struct maybe access_register_pair(const struct thread *thread)
{
	struct bytes pair = register_set_slice(thread, NT_PRSTATUS, ACCESS_REGISTERS_AT, 8);

	return (struct maybe){ bytes_to_number(pair.data, pair.size, true), pair.size != 0 };
}

const struct arch arch_s390x = {
	.name = "s390x",
	.machine = EM_S390,
	.word_size = 8,
	.registers = registers,
	.pc_name = "pswa",
	.sp = 15,
	.frame_pointer = 11,
	.pc = NO_DWARF,
	.link = 14,
	.frame_registers = 32,
	.preserved = { REGISTER_SPAN(6, 13) | REGISTER_SPAN(24, 31) },
	.cfa_above_sp = 160,
	.signal_stubs = { { LITERAL_BYTES("\x0a\x77"), 184, signal_layout,
			    COUNT_OF(signal_layout) },
			  { LITERAL_BYTES("\x0a\xad"), 344, signal_layout,
			    COUNT_OF(signal_layout) } },
	.tls = { .table_offset = 8, .blocks_below = true },
	.syscall_arguments = { 2, 3, 4, 5, 6, 7 },
	.thread_pointer = access_register_pair,
};
