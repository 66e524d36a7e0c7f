/* As much of an Epiphany instruction as unwinding needs. */
#pragma once

#include "lib/debuginfo/program.h"

struct epiphany_instruction {
	unsigned size; /* 0 if it was not captured */
	enum { FLOW_NEXT, FLOW_BRANCH, FLOW_CALL, FLOW_RETURN, FLOW_LEAVE_HANDLER } flow;
	struct maybe target; /* of a branch or call to a fixed address */
	struct maybe trap;   /* its number */
	uint64_t written;    /* a bit for each register that it may change */
	/* If it sets sp to a register plus a constant: */
	bool sets_sp;
	unsigned sp_base;
	int64_t sp_addend;
};

struct epiphany_instruction epiphany_decode(struct program *program, uint64_t address);
