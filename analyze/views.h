#pragma once

#include <sqlite3.h>
#include <stdbool.h>

/* Adds the tables in queries/views that the script names, or all. Each takes 1 ms to parse. */
int views_register(sqlite3 *database, const char *script, const char *schema);
bool view_exists(const char *name);
