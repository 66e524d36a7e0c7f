/* SQL to run: where it comes from, its parameters, and running it. */
#pragma once

#include "analyze/output/printer.h"

struct script {
	char *sql;
	bool is_named;			/* then its parameters are optional */
	bool is_summary;		/* the one that is built in */
	ARRAY(const char *) parameters; /* as NAME=VALUE */
};

/* One that is built in. */
struct error *script_load_named(struct script *script, const char *name);
/* The user's of that name, or else ours. */
struct error *script_load_query(struct script *script, const char *name);
/* `setting` must outlive the script. */
struct error *script_add_parameter(struct script *script, const char *setting);
void script_free(struct script *script);

/* Finds a mistake in the first statement before any input is opened or any process stopped. */
struct error *script_check(const struct script *script, sqlite3 *database);
/* Runs it, and finishes the printer. */
struct error *script_print(const struct script *script, sqlite3 *database, struct printer *printer);
