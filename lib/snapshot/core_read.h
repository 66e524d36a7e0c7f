#pragma once

#include "lib/base/error.h"
#include "lib/snapshot/packing.h"
#include "lib/snapshot/snapshot.h"

/* A line of text in place of a rank that was not captured. Reading it gives that as the error. */
#define FAILED_SUFFIX ".core.failed"
#define FAILED_ADVICE "remove the cause, and capture the job again"

/*
 * Opens an ELF core, ours or not. Damage that leaves something to read becomes a problem. GPU dumps
 * are only listed; a file that is one gives a snapshot with no host.
 */
struct error *core_read(const char *path, struct snapshot **ret);
/* Takes over its source. */
struct error *core_read_opened(struct opened_file file, struct snapshot **ret);
/* Whether the file starts as a core does, for choosing among those in a folder. */
bool core_is_at(const char *path);
