/*
 * What a call instruction calls. A stack cannot always say: a function that ends with a jump leaves
 * no frame, and a stripped library names only what it exports.
 */
#pragma once

#include "lib/debuginfo/tracker.h"

struct callee {
	const char *name; /* as the linker sees it; or NULL */
	uint64_t address; /* 0 if it is unknown */
	bool indirect;	  /* through a pointer that the program holds */
};

/* For a call or a jump. `tracker` may know the register that it goes through. */
struct callee instruction_callee(struct program *program, const struct instruction *instruction,
				 const struct tracker *tracker);
/* The function that a frame is waiting for. */
struct callee frame_callee(struct program *program, const struct frame *frame);
/* Whether a function of the C, C++ or Fortran library ends the path that calls it. */
bool never_returns(const char *name);
