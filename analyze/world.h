/* All the inputs of one run, with the ids that SQL knows them by. Ids count from 1. */
#pragma once

#include "lib/debuginfo/location.h"

struct locale;
struct ompd_library;
struct openmp;
struct outline;
struct strand;
struct wait;

struct input {
	int64_t id;
	struct snapshot *snapshot;
	int64_t first_device, first_kernel;
	bool runs_opencl;		   /* on the host */
	size_t first_thread, thread_count; /* in the world's list */
	ARRAY(struct program *) programs;  /* the host's comes first */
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
	struct strand *strands;	 /* those that were first seen in one of its lanes */
	register_list registers; /* of a CPU thread */
};

struct world {
	struct catalog catalog;
	ARRAY(struct input *) inputs;
	ARRAY(struct actor) actors; /* its threads */
	struct ompd_library *ompd;  /* that the user gave; or NULL */
	ARRAY(struct stack *) stacks;
	struct map strands; /* of lanes that have a stack of their own */
	struct map register_shapes;
	int64_t kernel_count;
	bool problems_shown, locales_found;
	struct map directives; /* see outlines.h */
	struct map pointers;   /* values that came from pointers, which print as addresses */
	char *unknown_name;    /* the first failure of eval() that gave NULL instead */
	struct arena arena;
};

/* Takes over the snapshot. Add them all before the first query. */
void world_add(struct world *world, struct snapshot *snapshot);

struct actor *world_actor(struct world *world, int64_t id);
/* For one of the host's threads. */
struct actor *input_actor(struct world *world, const struct input *input,
			  const struct thread *thread);
int64_t input_device_id(const struct input *input, const struct device *device);
int64_t input_kernel_id(const struct input *input, const struct device *device,
			const struct kernel *kernel);

/* Fills `trace` on first use, which reads no DWARF. */
struct actor *actor_trace(struct actor *actor);
