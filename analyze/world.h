/* All the inputs of one run, with the ids that SQL knows them by. Ids count from 1. */
#pragma once

#include "analyze/mpi.h"
#include "lib/debuginfo/location.h"
#include "schema/schema.h"

struct call_tree;
struct locale;
struct ompd_library;
struct openmp;
struct outline;
struct saved;
struct strand;
struct wait;

/* How finely stacks are told apart, the coarsest first. */
enum detail { DETAIL_UNSET, DETAIL_FUNCTION, DETAIL_LINE, DETAIL_ADDRESS };

extern const char *const detail_names[];
enum detail detail_named(const char *name);

struct input {
	int64_t id;
	struct snapshot *snapshot;
	int64_t first_device, first_kernel;
	bool runs_opencl; /* on the host */
	enum { MPI_UNUSED, MPI_AS_LIBRARY, MPI_MAYBE_LINKED_IN } mpi;
	size_t first_thread, thread_count; /* in the world's list */
	ARRAY(struct program *) programs;  /* the host's comes first */
	size_t recorded_problems;	   /* those that its snapshot came with */
					   /* Worked out on first use. */
	struct openmp *openmp;
	bool openmp_read;
	struct locale *locale;	  /* see chapel.h */
	struct outline *outlines; /* one for each region */
	struct wait *waits;	  /* one for each thread */
};

struct actor {
	int64_t id;
	struct input *input;
	struct program *program;
	const struct thread *thread;
	bool traced;
	struct trace trace;
	struct mpi_call mpi;
	struct strand *strands;	 /* those that were first seen in one of its lanes */
	register_list registers; /* of a CPU thread */
};

typedef ARRAY(struct saved *) saved_list;

struct world {
	struct catalog catalog;
	ARRAY(struct input *) inputs;
	ARRAY(struct actor) actors; /* its threads */
	struct ompd_library *ompd;  /* that the user gave; or NULL */
	saved_list saved;	    /* databases, whose ids come after those of `inputs` */
	int64_t counts[COUNTED_IDS];
	enum detail detail;
	bool unfolded; /* stacks show what MPI does within a call */
	struct call_tree *call_tree;
	struct map strands; /* of lanes that have a stack of their own */
	struct map register_shapes;
	bool problems_shown, locales_found;
	struct map notices;    /* the problems that have been said */
	struct map sources;    /* see source_lines.h */
	struct map directives; /* see outlines.h */
	struct map pointers;   /* values that came from pointers, which print as addresses */
	char *unknown_name;    /* the first failure of eval() that gave NULL instead */
	struct arena arena;
	uint64_t generation; /* what was kept from an earlier one points to freed memory */
};

/* These take it over. Add all snapshots, then all databases, before the first query. */
void world_add(struct world *world, struct snapshot *snapshot);
void world_add_saved(struct world *world, struct saved *saved);

/* Frees all that queries have worked out, as is needed after one was cancelled. */
void world_forget(struct world *world);
/* Frees the inputs too. The catalog stays, and more can be added. */
void world_empty(struct world *world);

struct actor *world_actor(struct world *world, int64_t id);
/* For one of the host's threads. */
struct actor *input_actor(struct world *world, const struct input *input,
			  const struct thread *thread);
int64_t input_device_id(const struct input *input, const struct device *device);
int64_t input_kernel_id(const struct input *input, const struct device *device,
			const struct kernel *kernel);

/* Fills `trace` and `mpi` on first use, which reads no DWARF. */
struct actor *actor_trace(struct actor *actor);
