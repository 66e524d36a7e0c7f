/* The one evaluator of DWARF expressions, for unwind rules and variables of every architecture. */
#pragma once

#include "lib/debuginfo/expression.h"
#include "lib/debuginfo/frame.h"
#include "lib/debuginfo/spaces.h"

enum status { STATUS_OK, STATUS_OPTIMIZED_OUT, STATUS_NOT_CAPTURED, STATUS_UNSUPPORTED };

/* Where an expression is evaluated. Only `program` is always set. */
struct context {
	struct program *program;
	struct loaded_module *module;
	struct unit *unit;
	const struct thread *thread;
	const struct lane *lane;
	const struct trace *trace; /* that `frame` is part of */
	const struct frame *frame;
	struct places *places; /* at the frame's pc */
	struct maybe object;   /* for DW_OP_push_object_address */
	unsigned depth;	       /* of expressions that wait for this one */
	unsigned *steps;       /* that those have taken, and this one adds to; or NULL */
	struct arena *arena;   /* for results */
	bool displaced;	       /* the lane is inactive, somewhere else in the frame's function */
};

struct piece {
	enum { PIECE_ABSENT, PIECE_MEMORY, PIECE_REGISTER, PIECE_NUMBER, PIECE_BYTES } kind;
	enum status status; /* why it is absent */
	uint64_t number;    /* its address, register or value */
	enum memory_space space;
	struct bytes bytes;
	uint64_t bits, bit_offset; /* 0 bits: it is the whole object */
};

struct location {
	struct piece whole;
	struct piece *pieces; /* if there are any, in place of `whole` */
	size_t count;
};

/* An entry of the stack: an address-sized integer, or a value of a base type. */
struct operand {
	uint64_t bits;
	uint8_t size;	  /* 0 for the generic type */
	uint8_t encoding; /* DW_ATE_ */
};

#define STACK_LIMIT 64

struct machine {
	const struct context *context;
	const struct expression *expression;
	struct operand stack[STACK_LIMIT];
	size_t depth, next;
	unsigned *steps;
	enum status status;   /* of the piece in hand */
	struct piece located; /* that piece, if it is not simply the address on the stack */
	struct location *location;
};

void machine_push(struct machine *machine, uint64_t bits);
struct operand machine_pop(struct machine *machine);
void machine_fail(struct machine *machine, enum status status);
/* What the operations so far locate. */
struct piece machine_take_piece(struct machine *machine);
/* Makes that the next piece of the result. */
void machine_add_piece(struct machine *machine, uint64_t bits, uint64_t bit_offset);

/* `initial`, if known, is pushed first. */
struct location location_evaluate(const struct context *context,
				  const struct expression *expression, struct maybe initial);
/* For an expression that yields a number rather than a place. */
enum status expression_evaluate(const struct context *context, const struct expression *expression,
				struct maybe initial, uint64_t *ret);
/* Fills `size` bytes, and for each its status. */
void location_read(const struct context *context, const struct location *location, uint8_t *data,
		   uint8_t *statuses, size_t size);
enum status location_read_number(const struct context *context, const struct location *location,
				 size_t size, uint64_t *ret);

/* The expression of a DIE's attribute at the context's pc. */
const struct expression *context_expression(const struct context *context,
					    Dwarf_Attribute *attribute);
/* A machine register of a GPU, as it is in the context's frame. */
enum status frame_gpu_register(const struct context *context, uint64_t number, struct bytes *ret);
/* Sets the frame, and the module, unit and places of its pc. */
void context_enter(struct context *context, const struct frame *frame);
