/*
 * The watchers of one job's ranks on this node. One that has news connects to each of the others,
 * which hangs up once it has acted on it. So none leaves, and has the launcher end the job, while
 * another is still at work.
 */
#pragma once

#include "capture/linux/handover.h"
#include "capture/linux/procfs.h"

struct siblings {
	int listener; /* -1 unless the command is a rank */
	int rank;
	char *prefix; /* of the job's socket names */
	id_list unanswered;
	bool has_asked;	    /* why our rank is being killed */
	uint64_t looked_at; /* by clock_now; whether our rank is aborting */
};

void siblings_join(struct siblings *siblings, pid_t command);
void siblings_tell(struct siblings *siblings, enum watcher_topic topic);
/* Returns a connection, to close once the topic has been acted on; or -1 if none is waiting. */
int siblings_hear(struct siblings *siblings, enum watcher_topic *topic);
/*
 * Returns true as soon as there is something to hear. Otherwise waits for all the answers, and at
 * least until `earliest`; but not past `latest`.
 */
bool siblings_wait(struct siblings *siblings, uint64_t earliest, uint64_t latest);
