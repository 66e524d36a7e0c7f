#include "lib/debuginfo/epiphany.h"

#define SPECIAL(name, number)                                                                      \
	{                                                                                          \
		name, NO_DWARF, EPIPHANY_SPECIAL, ((number)-CORE_CONFIG) * 4, 4                    \
	}
#define DMA(prefix, first)                                                                         \
	SPECIAL(prefix "config", first), SPECIAL(prefix "stride", (first) + 1),                    \
		SPECIAL(prefix "count", (first) + 2), SPECIAL(prefix "srcaddr", (first) + 3),      \
		SPECIAL(prefix "dstaddr", (first) + 4), SPECIAL(prefix "auto0", (first) + 5),      \
		SPECIAL(prefix "auto1", (first) + 6), SPECIAL(prefix "status", (first) + 7)

/* clang-format off */
static const struct register_group registers[] = {
	{ "r", 0, EPIPHANY_GENERAL, 0, 4, .count = CORE_CONFIG },
	SPECIAL("config", 64), SPECIAL("status", 65), SPECIAL("pc", 66), SPECIAL("debugstatus", 67),
	SPECIAL("lc", 68), SPECIAL("ls", 69), SPECIAL("le", 70), SPECIAL("iret", 71),
	SPECIAL("imask", 72), SPECIAL("ilat", 73), SPECIAL("ilatst", 74), SPECIAL("ilatcl", 75),
	SPECIAL("ipend", 76), SPECIAL("fstatus", 77), SPECIAL("debugcmd", 78),
	SPECIAL("resetcore", 79), SPECIAL("ctimer0", 80), SPECIAL("ctimer1", 81),
	SPECIAL("memstatus", 82), SPECIAL("memprotect", 83), DMA("dma0", 84), DMA("dma1", 92),
	SPECIAL("meshconfig", 100), SPECIAL("coreid", 101), SPECIAL("multicast", 102),
	SPECIAL("cmeshroute", 103), SPECIAL("xmeshroute", 104), SPECIAL("rmeshroute", 105),
	{ 0 },
};
/* clang-format on */

const char *epiphany_exception(uint64_t status)
{
	/* clang-format off */
	static const char *const causes[16] = {
		[1] = "software interrupt", [2] = "unaligned access", [3] = "floating-point exception",
		[4] = "unimplemented instruction", [5] = "illegal access",
		[14] = "software interrupt", [13] = "unaligned access", [7] = "floating-point exception",
		[15] = "unimplemented instruction", [12] = "illegal access",
		[6] = "unknown exception", [8 ... 11] = "unknown exception",
	};
	/* clang-format on */

	return causes[status >> 16 & 15];
}

bool epiphany_is_loaded(const extent_list *memory, uint64_t base)
{
	uint8_t mark[4];

	return memory_read(memory, base + LOADER_MARK, mark, sizeof(mark)) == sizeof(mark) &&
	       bytes_to_number(mark, sizeof(mark), false) == 0xdeadbeef;
}

const struct arch arch_epiphany = {
	.name = "epiphany",
	.machine = EM_EPIPHANY,
	.word_size = 4,
	.registers = registers,
	.pc_name = "pc",
	.sp = CORE_SP,
	.frame_pointer = CORE_FP,
	.pc = NO_DWARF,
	.link = CORE_LR,
	.frame_registers = CORE_CONFIG,
	.preserved = { REGISTER_SPAN(4, 11) | REGISTER_BIT(15) | REGISTER_SPAN(28, 43) },
	.cfa_above_sp = 8,

};
