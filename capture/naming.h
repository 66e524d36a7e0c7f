/* What a snapshot's file is called. */
#pragma once

#include "lib/base/error.h"
#include "lib/snapshot/snapshot.h"

#define SERIES_NUMBER "%05u"

/* Expands %p, %r, %h, %t and %%. With no snapshot, only checks the pattern. */
struct error *output_name(const char *pattern, const struct snapshot *snapshot, char **ret);

/* With %r put in, if the process is one of several ranks and they would all get one name; to free.
 */
char *output_pattern_apart(const char *pattern, const struct snapshot *process);
/* NAME-2.core and so on, from 2; to free. */
char *output_variant(const char *path, unsigned number);
/* NAME.00001.core and so on; to free. */
char *output_in_series(const char *path, unsigned number);
/* Standard output, a pipe or a device. */
bool names_stream(const char *pattern);
