#pragma once

#include "lib/base/error.h"
#include "lib/snapshot/snapshot.h"

/*
 * Opens an ELF core, ours or not. Damage that leaves something to read becomes a problem. GPU dumps
 * are only listed; a file that is one gives a snapshot with no host.
 */
struct error *core_read(const char *path, struct snapshot **ret);
/* Whether the file starts as a core does, for choosing among those in a folder. */
bool core_is_at(const char *path);
