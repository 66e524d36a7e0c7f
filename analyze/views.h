#pragma once

#include <sqlite3.h>

/* Adds the tables in queries/views that the script names, or all. Each takes 1 ms to parse. */
int views_register(sqlite3 *database, const char *script);
