/* One HTML page that says what the inputs hold, and that can be attached to a bug. */
#pragma once

#include "analyze/world.h"
#include "lib/base/error.h"

#include <sqlite3.h>

/* What a page holds only on request. */
enum report_extra { WITH_SOURCE = 1, WITH_VALUES = 2, WITH_ENVIRONMENT = 4 };

struct report_options {
	const char *path; /* "-" is standard output; NULL for no report */
	unsigned extras;
};

/* Refuses a file that is not a page: with the name forgotten, that would be the first input. */
struct error *report_set_path(struct report_options *options, const char *path);
/* Takes a list such as "source,values". */
struct error *report_add_extras(struct report_options *options, const char *list);
/* Names what its SQL reads, so that a live target's copy has that. */
const char *report_tables(const struct report_options *options);
/* `unreadable` counts the inputs that failed. */
struct error *report_write(const struct report_options *options, sqlite3 *database,
			   struct world *world, size_t unreadable);
