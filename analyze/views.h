#pragma once

#include <sqlite3.h>

/* Adds the tables in queries/views that the script names. Each takes a millisecond to parse. */
int views_register(sqlite3 *database, const char *script);
