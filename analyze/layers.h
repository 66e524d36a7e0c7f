/* Whose code a frame runs, and how a thread entered the libraries at the top of its stack. */
#pragma once

#include "analyze/strands.h"

struct node;
struct omp_runtime;

enum layer { LAYER_PROGRAM, LAYER_SYSTEM, LAYER_OPENMP, LAYER_MPI };

/* The first goes by the module alone. */
enum layer frame_layer(const struct actor *actor, const struct frame *frame);
enum layer call_layer(const struct actor *actor, const struct call *call);
/* The runtime that a machine frame belongs to; or NULL. */
const struct omp_runtime *frame_runtime(const struct actor *actor, const struct frame *frame);
/* The symbol of a frame's function, or else the name that its caller called; or NULL. */
const char *frame_entry_name(const struct actor *actor, const struct frame *frame);

/* The frames that a thread has outside the program, from the innermost on. */
struct excursion {
	const struct frame *first, *end; /* `end` is the program's frame, or past the last */
	const struct frame *caller;	 /* `end`, if it is a frame */
	const struct place *site;	 /* the program's innermost call; or NULL */
	const char *entry;	 /* the library's function that the program went to; or NULL */
	bool jumped;		 /* from a function that has no frame any more */
	const struct node *jump; /* that it took, if that is certain */
};

/* A thread that handled a fatal signal counts as being where the signal found it. */
struct excursion actor_excursion(struct actor *actor);
