#pragma once

#include <sqlite3.h>

/* Adds the tables that are written in SQL, in queries/views. */
int views_register(sqlite3 *database);
