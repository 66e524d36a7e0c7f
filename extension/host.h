/*
 * The SQLite of the process that loaded us. Every sqlite3_ function is defined here, as a jump
 * through the host's table, so that the programs' objects serve the extension unchanged.
 */
#pragma once

#define SQLITE_CORE /* the table's type, without the macros that rename each call */
#include <sqlite3ext.h>

extern const sqlite3_api_routines *host;

/* Returns NULL, or why that SQLite cannot be used; it frees the text. */
char *host_adopt(const sqlite3_api_routines *api);
