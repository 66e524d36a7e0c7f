#pragma once

#include "analyze/cell.h"

int functions_register(sqlite3 *database, struct world *world);
/* Whether the SQL may read more of a process's memory than its stacks. */
bool sql_may_read_memory(const char *sql);
