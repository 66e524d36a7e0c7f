/*
 * Opens what a process names as the process itself would: with its rights, and within its root
 * whatever links lie on the way. A file is first pinned, by a descriptor that opens nothing, so
 * that no other can take its place between a look and the opening. Failures give -1, and set errno.
 */
#pragma once

#include "capture/linux/target.h"

int reach_path(const struct target *target, const char *path);
/* What a link in its directory in /proc leads to, such as "exe" or "fd/3". */
int reach_link(const struct target *target, const char *name);
/* A path to a pinned file, for use within AS_USER_OF; to free. */
char *reach_name(int pinned);
/* Like file_open_regular. Takes over `pinned`, which may be -1. */
int reach_open_regular(const struct target *target, int pinned, uint64_t *size);

/* Outlasts the process. NULL unless we are root, and it has fewer rights. */
struct opener *reach_opener(const struct target *target);
