#include "lib/debuginfo/instruction.h"

#include <capstone/capstone.h>
#include <pthread.h>

#define LONGEST_INSTRUCTION 15

/* The first bytes of vector instructions. */
enum { EVEX = 0x62, VEX_3 = 0xc4, VEX_2 = 0xc5 };

static int8_t register_number(unsigned name)
{
	static const x86_reg first_eight[][5] = {
		{ X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH },
		{ X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH },
		{ X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH },
		{ X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL, X86_REG_BH },
		{ X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL },
		{ X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL },
		{ X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL },
		{ X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL },
	};
	static const x86_reg eighth[] = { X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B };

	for (size_t i = 0; i < COUNT_OF(eighth); i++)
		if (name - eighth[i] < 8)
			return (int8_t)(8 + name - eighth[i]);
	for (size_t i = 0; name && i < COUNT_OF(first_eight); i++)
		for (size_t j = 0; j < COUNT_OF(*first_eight); j++)
			if (first_eight[i][j] == name)
				return (int8_t)i;
	return NO_REGISTER;
}

static struct argument translate_memory(const cs_x86_op *operand, uint64_t next)
{
	const x86_op_mem *memory = &operand->mem;
	struct argument argument = {
		ARGUMENT_MEMORY,
		operand->size,
		(uint8_t)memory->scale,
		register_number(memory->base),
		register_number(memory->index),
		memory->segment == X86_REG_FS,
		(uint64_t)memory->disp + (memory->base == X86_REG_RIP ? next : 0),
	};

	/* A gather has a vector for its index. */
	return memory->index && argument.index == NO_REGISTER ? (struct argument){ 0 } : argument;
}

static struct argument translate(const cs_x86 *details, unsigned index, uint64_t next)
{
	const cs_x86_op *operand = &details->operands[index];

	if (index >= details->op_count)
		return (struct argument){ 0 };
	if (operand->type == X86_OP_MEM)
		return translate_memory(operand, next);
	if (operand->type == X86_OP_IMM)
		return (struct argument){ ARGUMENT_CONSTANT, operand->size,
					  .number = (uint64_t)operand->imm };
	if (register_number(operand->reg) == NO_REGISTER)
		return (struct argument){ .size = operand->size };
	return (struct argument){ ARGUMENT_REGISTER, operand->size,
				  .base = register_number(operand->reg) };
}

static enum action action_of(csh decoder, const cs_insn *decoded)
{
	static const uint8_t actions[X86_INS_ENDING] = {
		[X86_INS_NOP] = ACTION_NOTHING,
		[X86_INS_ENDBR64] = ACTION_NOTHING,
		[X86_INS_MOV] = ACTION_MOVE,
		[X86_INS_MOVABS] = ACTION_MOVE,
		[X86_INS_MOVZX] = ACTION_MOVE,
		[X86_INS_MOVSX] = ACTION_MOVE_SIGNED,
		[X86_INS_MOVSXD] = ACTION_MOVE_SIGNED,
		[X86_INS_CDQE] = ACTION_MOVE_SIGNED,
		[X86_INS_LEA] = ACTION_TAKE_ADDRESS,
		[X86_INS_ADD] = ACTION_ADD,
		[X86_INS_SUB] = ACTION_SUBTRACT,
		[X86_INS_SHL] = ACTION_SHIFT_LEFT,
		[X86_INS_IMUL] = ACTION_MULTIPLY,
		[X86_INS_XOR] = ACTION_XOR,
		[X86_INS_SHR] = ACTION_SHIFT_RIGHT,
		[X86_INS_SAR] = ACTION_SHIFT_RIGHT_SIGNED,
		[X86_INS_CDQ] = ACTION_SHIFT_RIGHT_SIGNED,
		[X86_INS_AND] = ACTION_AND,
		[X86_INS_IDIV] = ACTION_DIVIDE,
		[X86_INS_CMP] = ACTION_COMPARE,
		[X86_INS_TEST] = ACTION_COMPARE,
		[X86_INS_PUSH] = ACTION_PUSH,
		[X86_INS_POP] = ACTION_POP,
		[X86_INS_PAUSE] = ACTION_PAUSE,
		[X86_INS_SYSCALL] = ACTION_SYSCALL,
		[X86_INS_CALL] = ACTION_CALL,
		[X86_INS_JMP] = ACTION_JUMP,
		[X86_INS_RET] = ACTION_RETURN,
		[X86_INS_UD2] = ACTION_TRAP,
		[X86_INS_HLT] = ACTION_TRAP,
		[X86_INS_INT3] = ACTION_TRAP,
	};

	if (decoded->id < COUNT_OF(actions) && actions[decoded->id])
		return actions[decoded->id];
	return cs_insn_group(decoder, decoded, CS_GRP_JUMP) ? ACTION_BRANCH : ACTION_OTHER;
}

static unsigned register_bit(unsigned name)
{
	return register_number(name) == NO_REGISTER ? 0 : 1U << register_number(name);
}

/* Capstone's record of what is written has gaps, so a first operand always counts. */
static uint16_t changed_registers(const cs_insn *decoded, enum action action)
{
	const cs_x86 *details = &decoded->detail->x86;
	bool only_reads = action == ACTION_COMPARE || action == ACTION_PUSH ||
			  action == ACTION_CALL || action == ACTION_JUMP ||
			  action == ACTION_NOTHING;
	unsigned changes = decoded->id == X86_INS_CMPXCHG ? 1U << RAX : 0;

	for (unsigned i = 0; i < decoded->detail->regs_write_count; i++)
		changes |= register_bit(decoded->detail->regs_write[i]);
	for (unsigned i = 0; i < details->op_count && !only_reads; i++)
		if (details->operands[i].type == X86_OP_REG &&
		    (!i || details->operands[i].access & CS_AC_WRITE))
			changes |= register_bit(details->operands[i].reg);
	return (uint16_t)changes;
}

/* Capstone 4 lacks or misreads much of AVX-512. Its size, and what it may write, will do. */
static bool skip_vector_instruction(const uint8_t *code, size_t size, uint64_t address,
				    struct instruction *ret)
{

	static const char with_constant[] = "\x70\x71\x72\x73\xc2\xc4\xc5\xc6";
	static const char to_general[] =
		"\x14\x15\x16\x17\x2c\x2d\x50\x78\x79\x7e\x93\xc5\xd7\xf0\xf2\xf3\xf5\xf6\xf7";
	size_t prefix = code[0] == EVEX ? 4 : code[0] == VEX_3 ? 3 : code[0] == VEX_2 ? 2 : 0;

	if (!prefix || size < LONGEST_INSTRUCTION)
		return false;

	unsigned map = code[0] == VEX_2 ? 1 : code[1] & 7, opcode = code[prefix];
	unsigned mode = code[prefix + 1] >> 6, base = code[prefix + 1] & 7;
	bool has_index = mode != 3 && base == 4;
	bool is_absolute = !mode && (has_index ? code[prefix + 2] & 7 : base) == 5;
	size_t length = prefix + 2 + has_index +
			(mode == 1		    ? 1
			 : mode == 2 || is_absolute ? 4
						    : 0) +
			(map == 3 || (map == 1 && memchr(with_constant, (int)opcode,
							 sizeof(with_constant) - 1)));

	*ret = (struct instruction){
		{ address, address + length },
		ACTION_OTHER,
		.changes = memchr(to_general, (int)opcode, sizeof(to_general) - 1) ? UINT16_MAX : 0
	};
	return true;
}

static bool decode(const uint8_t *code, size_t size, uint64_t address, struct instruction *ret)
{
	static csh decoder;
	static cs_insn *decoded;
	const uint8_t *next_byte = code;
	uint64_t next = address;

	if (!decoder && !cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) &&
	    !cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON))
		decoded = cs_malloc(decoder);
	if (*code == EVEX || !decoded ||
	    !cs_disasm_iter(decoder, &next_byte, &size, &next, decoded))
		return skip_vector_instruction(code, size, address, ret);

	const cs_x86 *details = &decoded->detail->x86;
	enum action action = action_of(decoder, decoded);

	*ret = (struct instruction){
		{ address, next },	     action,
		translate(details, 0, next), translate(details, 1, next),
		translate(details, 2, next), changed_registers(decoded, action)
	};
	if (decoded->id == X86_INS_CDQE) {
		ret->first = (struct argument){ ARGUMENT_REGISTER, 8, .base = RAX };
		ret->second = (struct argument){ ARGUMENT_REGISTER, 4, .base = RAX };
	} else if (decoded->id == X86_INS_CDQ) {
		ret->first = (struct argument){ ARGUMENT_REGISTER, 4, .base = RDX };
		ret->second = (struct argument){ ARGUMENT_REGISTER, 4, .base = RAX };
		ret->third = (struct argument){ ARGUMENT_CONSTANT, .number = 31 };
		ret->changes = 1 << RDX;
	} else if (action == ACTION_MULTIPLY && details->op_count == 1) {
		ret->action = ACTION_OTHER;
	}
	return true;
}

bool instruction_decode(struct program *program, uint64_t address, struct instruction *ret)
{
	/* Connections on several threads share the decoder, and Capstone's own lazy tables. */
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	uint8_t code[LONGEST_INSTRUCTION] = { 0 };

	if (program->arch != &arch_x86_64)
		return false;

	size_t size = program_read(program, address, code, sizeof(code));

	pthread_mutex_lock(&lock);

	bool known = decode(code, size, address, ret);

	pthread_mutex_unlock(&lock);
	return known;
}

bool instruction_call_before(struct program *program, uint64_t address, struct instruction *ret)
{
	/* Commonest first. A call through r12 ends with the bytes of a shorter one. */
	static const uint8_t sizes[] = { 5, 6, 3, 2, 4, 7 };

	for (size_t i = 0; i < COUNT_OF(sizes); i++)
		if (instruction_decode(program, address - sizes[i], ret) &&
		    ret->action == ACTION_CALL && ret->range.end == address &&
		    (ret->first.kind != ARGUMENT_CONSTANT ||
		     program_module_at(program, ret->first.number)))
			return true;
	return false;
}
