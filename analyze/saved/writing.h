/* Saves tables as a plain SQLite file. */
#pragma once

#include "analyze/world.h"
#include "lib/base/error.h"
#include "schema/schema.h"

#include <sqlite3.h>

struct table_choice {
	ARRAY(const struct table_schema *) tables;
	bool by_name; /* else a table that some input lacks is left out */
};

struct error *table_choice_add(struct table_choice *choice, const char *list);
/* Adds those that the chosen ones need; or if none was named, all but the huge ones. */
void table_choice_complete(struct table_choice *choice);
/* Only a saved database is replaced. Worth asking before any input is opened. */
struct error *saved_check_destination(const char *pattern);
/* `database` serves the world's tables. The file appears only once it is whole. */
struct error *saved_write(sqlite3 *database, struct world *world, const struct table_choice *choice,
			  const char *pattern);
