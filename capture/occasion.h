/* Why the watcher of a wrapped command takes a snapshot. */
#pragma once

#include "lib/snapshot/snapshot.h"

#include <signal.h>

#define REASON_SIGNAL "signal"
#define REASON_EXIT "exit"
#define REASON_GPU_FAULT "gpu-fault"
#define REASON_TIMEOUT "timeout"
#define REASON_PEER "peer"

struct occasion {
	const char *reason;
	pid_t thread;		/* that took the signal or ended the process; or 0 */
	siginfo_t signal;	/* si_signo is 0 if there is none */
	bool was_handled;	/* the program's handler has run since */
	struct bytes registers; /* then, if known: the thread's general ones at the signal */
	struct maybe exit_code;
	const char *cuda_dump; /* that the driver has written at a fault; or NULL */
	bool lets_go;	       /* of the process, which then runs untraced */
};

/* Both take NULL, for a snapshot that a user has asked for. */

/* Call it once the snapshot has its threads. */
void occasion_record(const struct occasion *occasion, struct snapshot *snapshot);

/* Whether the process stays stopped to the end of the capture. */
static inline bool occasion_holds_process(const struct occasion *occasion)
{
	return occasion && !occasion->lets_go;
}
