/* Finds the MPI call that a thread is in. */
#pragma once

#include "lib/debuginfo/frame.h"

struct mpi_call {
	const struct frame *entry; /* the outermost frame of the call; NULL if there is none */
	const char *name;	   /* as C spells it, such as MPI_Allreduce */
};

bool module_is_mpi(const struct module *module);
/* Needs symbols, but no DWARF. */
struct mpi_call trace_mpi_call(const struct trace *trace, bool is_linked_in);

/* Whether it is a common one that waits for no other rank. */
bool mpi_call_is_local(const char *name);
/* Whether a frame's function is in a loop that asks MPI, without blocking, if it may go on. */
bool frame_polls_mpi(struct program *program, const struct frame *frame);
