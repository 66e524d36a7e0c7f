#include "lib/debuginfo/epiphany_code.h"

#include "lib/debuginfo/epiphany.h"

/* By the low four bits. */
enum {
	BRANCH_16 = 0x0,
	INDEXED_16 = 0x1,
	CONTROL_16 = 0x2,
	DISPLACED_16 = 0x4,
	ADVANCING_16 = 0x5,
	BRANCH_32 = 0x8,
	DISPLACED_32 = 0xc,
	ADVANCING_32 = 0xd,
	EXTENDED_32 = 0xf,
};

/* By bits 4 to 9 of a control instruction. Those below 0x10 are conditional moves. */
enum { MOVE = 0x0e, FROM_SPECIAL = 0x11, JUMP = 0x14, JUMP_AND_LINK, RTI = 0x1d, TRAP = 0x3e };
enum { ALWAYS_AND_LINK = 0xf, ADD_IMMEDIATE = 0x1b, SUBTRACT_IMMEDIATE = 0x3b };

static unsigned field(uint32_t word, unsigned first, unsigned bits)
{
	return word >> first & ((1U << bits) - 1);
}

/* A 32-bit instruction has three more bits of each register number, 16 bits higher. */
static unsigned register_at(uint32_t word, unsigned first)
{
	return field(word, first, 3) | field(word, first + 16, 3) << 3;
}

static unsigned immediate(uint32_t word)
{
	return field(word, 7, 3) | field(word, 16, 8) << 3;
}

static void write_sum(struct epiphany_instruction *out, unsigned target, unsigned base,
		      int64_t addend)
{
	out->written |= UINT64_C(1) << target;
	out->sets_sp = target == CORE_SP;
	out->sp_base = base;
	out->sp_addend = addend;
}

static void decode_transfer(uint32_t word, struct epiphany_instruction *out)
{
	unsigned kind = field(word, 0, 4), size_log = field(word, 5, 2),
		 base = register_at(word, 10);
	int64_t offset = (int64_t)immediate(word) << size_log;
	uint64_t loaded =
		field(word, 4, 1) ? 0 : (size_log == 3 ? UINT64_C(3) : 1) << register_at(word, 13);

	if (kind == DISPLACED_32 && field(word, 25, 1))
		write_sum(out, base, base, field(word, 24, 1) ? -offset : offset);
	else if (kind == ADVANCING_16 || kind == ADVANCING_32)
		out->written = UINT64_C(1) << base;
	out->written |= loaded;
	out->sets_sp &= !(loaded >> CORE_SP & 1);
}

static void decode_control(uint32_t word, struct epiphany_instruction *out)
{
	unsigned code = field(word, 4, 6), source = register_at(word, 10);

	if (code == MOVE)
		write_sum(out, register_at(word, 13), source, 0);
	else if (code < 0x10 || code == FROM_SPECIAL)
		out->written = UINT64_C(1) << register_at(word, 13);
	else if (code == JUMP)
		out->flow = source == CORE_LR ? FLOW_RETURN : FLOW_BRANCH;
	else if (code == JUMP_AND_LINK)
		out->flow = FLOW_CALL;
	else if (code == RTI)
		out->flow = FLOW_LEAVE_HANDLER;
	else if (code == TRAP)
		out->trap = known(field(word, 10, 6));
}

struct epiphany_instruction epiphany_decode(struct program *program, uint64_t address)
{
	unsigned kind = program_read_number(program, address, 1).value & 15;
	unsigned size = kind >= BRANCH_32 && kind != 0xa && kind != 0xe ? 4 : 2;
	struct maybe bits = program_read_number(program, address, size);
	uint32_t word = (uint32_t)bits.value;
	struct epiphany_instruction out = { bits.known ? size : 0 };

	if (kind == BRANCH_16 || kind == BRANCH_32) {
		out.flow = field(word, 4, 4) == ALWAYS_AND_LINK ? FLOW_CALL : FLOW_BRANCH;
		out.target = known(address + (uint64_t)(sign_extend(word >> 8, size * 8 - 8) * 2));
	} else if (kind % 8 == INDEXED_16 || kind % 8 == DISPLACED_16 || kind % 8 == ADVANCING_16) {
		decode_transfer(word, &out);
	} else if (kind == CONTROL_16 ||
		   (kind == EXTENDED_32 && field(word, 16, 4) == CONTROL_16)) {
		decode_control(word, &out);
	} else if (field(word, 0, 7) == ADD_IMMEDIATE || field(word, 0, 7) == SUBTRACT_IMMEDIATE) {
		write_sum(&out, register_at(word, 13), register_at(word, 10),
			  sign_extend(immediate(word), 11) *
				  (field(word, 0, 7) == ADD_IMMEDIATE ? 1 : -1));
	} else {
		out.written = UINT64_C(1) << register_at(word, 13);
	}
	return out;
}
