/* SQL to run: where it comes from, its parameters, and running it. */
#pragma once

#include "analyze/printer.h"

#include <stdio.h>

struct script {
	char *sql;
	bool built_in;			/* then its parameters are optional */
	ARRAY(const char *) parameters; /* as NAME=VALUE */
};

struct error *script_load_named(struct script *script, const char *name);
/* "-" is standard input. */
struct error *script_load_file(struct script *script, const char *path);
void script_list_named(FILE *out);

/* Finds a mistake in the first statement before any input is opened or any process stopped. */
struct error *script_check(const struct script *script, sqlite3 *database);
struct error *script_run(const struct script *script, sqlite3 *database, struct printer *printer);
