/* The arguments of our SQL functions, which are words as on the command line. */
#pragma once

#include "analyze/options.h"

/* The arena keeps the text that the options point to. */
struct error *arguments_to_options(int count, sqlite3_value **arguments, struct options *options,
				   struct arena *arena);
/* A query's name, then its parameters and a format, in any order. */
struct error *arguments_to_query(int count, sqlite3_value **arguments, struct script *script,
				 struct printer *printer);
