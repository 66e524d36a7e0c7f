#pragma once

#include "capture/linux/target.h"

/* Adds the entries of a file such as environ or cmdline. False if it is empty or unreadable. */
bool process_words(int directory, const char *name, struct arena *arena, text_list *out);
/* Adds the process's ids, program and auxiliary vector. */
void process_identify(const struct target *target, struct snapshot *snapshot);
/* Adds those, and its command, environment and open files.  */
void process_read(const struct target *target, struct snapshot *snapshot);
/* Then adds its rank. That looks into other processes, so do it after the stop. */
void process_find_rank(struct snapshot *snapshot);
/* Adds what is known of this machine. */
void machine_read(struct snapshot *snapshot);
