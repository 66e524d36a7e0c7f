#pragma once

#include "lib/base/bytes.h"

/* The path of a program or its debug info, from the servers in DEBUGINFOD_URLS; or NULL. */
char *debuginfod_fetch(struct bytes build_id, bool debug_info);
