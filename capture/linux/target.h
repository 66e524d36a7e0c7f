/* Opens a process for reading, or says why it cannot be read and what to do about it. */
#pragma once

#include "lib/base/error.h"
#include "lib/snapshot/snapshot.h"

struct target {
	pid_t pid;
	int process; /* /proc/PID */
	/* The same for a live thread: once the main thread has ended, only this shows memory. */
	int directory;
	int memory, pagemap;
	char *status;
};

/* `id` may be that of any thread. Close the target even if this fails. */
struct error *target_open(pid_t id, struct target *target);
/* Opens everything again through a thread; the process may have run exec since. */
struct error *target_refresh(struct target *target, pid_t tid);
void target_close(struct target *target);

/* Whether its program is a 32-bit one. */
bool target_is_compatible(const struct target *target);

/* Explains why tracing the thread failed with `cause`. */
struct error *target_refusal(const struct target *target, pid_t tid, int cause);

#define TARGET_CLOSED ((struct target){ 0, -1, -1, -1, -1, NULL })
