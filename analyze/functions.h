#pragma once

#include "analyze/cell.h"

int functions_register(sqlite3 *database, struct world *world);
