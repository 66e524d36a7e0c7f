/* Follows known values through instructions. It reads the snapshot, and runs nothing. */
#pragma once

#include "lib/debuginfo/frame.h"
#include "lib/debuginfo/instruction.h"

#define TRACKED_STORES 12

/* A zeroed tracker knows no register, and reads only memory that cannot change. */
struct tracker {
	uint16_t known;
	bool reads_variables;
	uint8_t store_count;
	uint64_t thread_pointer; /* 0 if it is unknown */
	uint64_t registers[GENERAL_REGISTERS];
	struct store {
		struct range range;
		struct maybe value;
	} stores[TRACKED_STORES];
};

/* Knows the frame's registers, and memory as it is in the snapshot. */
struct tracker tracker_at_frame(const struct frame *frame);
struct maybe tracker_register(const struct tracker *tracker, int number);
/* Where a memory argument lies. */
struct maybe tracker_address(const struct tracker *tracker, const struct argument *argument);
struct maybe tracker_value(const struct tracker *tracker, struct program *program,
			   const struct argument *argument);
/* A call is stepped over. */
void tracker_step(struct tracker *tracker, struct program *program,
		  const struct instruction *instruction);
