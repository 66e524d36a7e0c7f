/*
 * The source file that debug info names. The name is untrusted, and the text may end up in a
 * report that gets shared: docs/query.md gives the rules for when it is read.
 */
#pragma once

#include "lib/debuginfo/program.h"

struct source_text {
	const char *status; /* as source_status() gives it */
	struct bytes text;  /* empty unless it may be shown */
	bool doubtful;	    /* a copy that nothing but its name ties to the program */
};

/* `unit` may be NULL. The text lasts as long as the program. */
struct source_text source_find(struct program *program, struct loaded_module *module,
			       struct unit *unit, const char *path);
