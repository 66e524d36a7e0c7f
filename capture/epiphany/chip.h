/* An Epiphany chip, reached through e-server or its device node. */
#pragma once

#include "lib/base/error.h"
#include "lib/debuginfo/epiphany.h"

#define PROBLEM_EPIPHANY "epiphany"
#define MOST_CORES 1024
#define REGISTERS_START 0xf0000

struct core {
	uint64_t row, column;	/* on the chip */
	struct maybe id;	/* in the mesh */
	struct maybe workgroup; /* e-server's process */
	bool attached;		/* e-server resumes it when any client leaves */
	/* Found out by halting it. */
	bool answers, was_halted, halted;
	bool ours; /* to resume */
	struct maybe halted_at;
};

/* Work is handed over in batches, so that a route need not wait for each answer. */
struct access {
	enum { READ_REGISTER, READ_ALL_REGISTERS, WRITE_DEBUGCMD, READ_MEMORY } kind;
	const struct core *core; /* for the shared DRAM, any */
	uint32_t where; /* a register's number, the command, or an address as the core sees it */
	uint32_t size;	/* of memory: a multiple of 4, up to `largest_read` */
	uint8_t *data;
	bool done;
};

typedef ARRAY(struct access) access_list;

struct chip {
	/*
	 * Does those that it can. All must be safe for every core in the batch. An error means
	 * that the chip is out of reach. If `may_give_up`, so does Ctrl-C.
	 */
	struct error *(*perform)(struct chip *chip, access_list *accesses, bool may_give_up);
	/* After such an error. The cores' state may have changed meanwhile. */
	struct error *(*reach_again)(struct chip *chip);
	void (*close)(struct chip *chip);

	const char *name, *model;
	char *identity;		  /* the same however the user spells its name */
	ARRAY(struct core) cores; /* by row, then column */
	range_list dram;	  /* what can be read of it */
	uint32_t largest_read;
};

/* Where a register lies among a core's local addresses. */
uint32_t register_address(unsigned number);
void chip_close(struct chip *chip);
