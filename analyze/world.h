/* All the inputs of one run, with the ids that SQL knows them by. Ids count from 1. */
#pragma once

#include "lib/debuginfo/location.h"

struct ompd_library;
struct openmp;
struct outline;
struct wait;

struct input {
	int64_t id;
	struct snapshot *snapshot;
	int64_t first_device;
	size_t first_thread, thread_count; /* in the world's list */
	ARRAY(struct program *) programs;  /* the host's comes first */
	/* Worked out on first use. */
	struct openmp *openmp;
	bool openmp_read;
	struct outline *outlines; /* one for each region */
	struct wait *waits;	  /* one for each thread */
};

/* A frame as the source sees it: a machine frame holds one, and one more for each inlined call. */
struct call {
	const struct frame *frame;
	struct loaded_module *module;
	struct places *places; /* of the whole machine frame */
	struct place *place;
};

struct actor {
	int64_t id;
	struct input *input;
	struct program *program;
	const struct thread *thread;
	bool traced, unwound;
	struct trace trace;
	ARRAY(struct call) calls; /* innermost first */
};

struct stack_groups;

struct world {
	struct catalog catalog;
	ARRAY(struct input *) inputs;
	ARRAY(struct actor) actors; /* its threads */
	struct ompd_library *ompd;  /* that the user gave; or NULL */
	struct stack_groups *stacks;
	bool problems_shown;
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

/* Fills `trace` on first use, which reads no DWARF. */
struct actor *actor_trace(struct actor *actor);
/* Fills `calls` too. */
struct actor *actor_unwind(struct actor *actor);
/* For evaluating in one of its calls, or with NULL, outside any frame. */
struct context actor_context(struct actor *actor, const struct call *call, struct arena *arena);
const char *call_function(const struct call *call);
