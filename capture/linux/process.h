#pragma once

#include "capture/linux/target.h"

/* Adds the entries of a file such as environ or cmdline. False if it is empty or unreadable. */
bool process_words(int directory, const char *name, struct arena *arena, text_list *out);
/* Adds the process's ids, program and auxiliary vector. */
void process_identify(const struct target *target, struct snapshot *snapshot);
/* Adds those, and its command, environment and open files.  */
void process_read(const struct target *target, struct snapshot *snapshot);
/* Then adds its rank. That looks into other processes, so do it after the stop. Returns the
 * launcher's pid, or 0. */
pid_t process_find_rank(struct snapshot *snapshot);
/* Just enough to find its rank and to name its file. */
struct snapshot *process_outline(pid_t pid);
/* Adds what is known of this machine. */
void machine_read(struct snapshot *snapshot);
