/* The variables that a frame can see, and those with static storage. */
#pragma once

#include "lib/debuginfo/entities.h"
#include "lib/debuginfo/values.h"

/* Then the axis. Intel's OpenCL runtime for CPUs gives each function of a debug build these. */
#define WORK_ITEM_VARIABLE "__ocl_dbg_gid"

struct variable {
	const char *name;
	Dwarf_Die die;
	struct type *type;
	const struct expression *location; /* at the place's address; NULL if it has none */
	bool is_argument;
	bool shadowed; /* an inner block has one of the same name */
	bool fixed;    /* in scope, and at one location, all through its function */
};

struct variable_list {
	size_t count;
	struct variable items[];
};

/* `place` is one of the context's places. Arguments come first, then locals from the inside out. */
const struct variable_list *place_variables(const struct context *context, struct place *place);
struct value variable_value(const struct context *context, const struct variable *variable);

/* Takes the program, thread and arena from `outer`. */
struct value global_value(const struct context *outer, struct loaded_module *module,
			  struct entity *global);
bool global_is_thread_local(const struct context *outer, struct entity *global);
