/* The x86-64 instructions of a target, reduced to what following values and control needs. */
#pragma once

#include "lib/debuginfo/program.h"

/* As DWARF numbers them. */
enum { NO_REGISTER = -1, RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, GENERAL_REGISTERS = 16 };

struct argument {
	enum { ARGUMENT_OTHER, ARGUMENT_REGISTER, ARGUMENT_CONSTANT, ARGUMENT_MEMORY } kind;
	uint8_t size, scale;
	int8_t base, index; /* a plain register is its own base */
	bool thread_local;
	uint64_t number; /* a constant or displacement; one from the pc is made absolute */
};

enum action {
	ACTION_OTHER,
	ACTION_NOTHING,
	ACTION_MOVE,
	ACTION_MOVE_SIGNED,
	ACTION_TAKE_ADDRESS,
	ACTION_ADD,
	ACTION_SUBTRACT,
	ACTION_SHIFT_LEFT,
	ACTION_SHIFT_RIGHT,
	ACTION_SHIFT_RIGHT_SIGNED,
	ACTION_MULTIPLY,
	ACTION_AND,
	ACTION_XOR,
	ACTION_DIVIDE, /* eax by its argument, signed */
	ACTION_COMPARE,
	ACTION_PUSH,
	ACTION_POP,
	ACTION_PAUSE,
	ACTION_SYSCALL,
	ACTION_CALL,
	ACTION_JUMP,
	ACTION_BRANCH,
	ACTION_RETURN,
	ACTION_TRAP,
};

struct instruction {
	struct range range;
	enum action action;
	struct argument first, second, third; /* the destination comes first */
	uint16_t changes;		      /* a bit for each register that it may write */
};

/* False for another architecture, for code that is not at hand, and for an unknown instruction. */
bool instruction_decode(struct program *program, uint64_t address, struct instruction *ret);
/* The call that returns to `address`. */
bool instruction_call_before(struct program *program, uint64_t address, struct instruction *ret);
