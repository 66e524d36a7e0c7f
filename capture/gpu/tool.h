/*
 * Runs a vendor's debugger, which attaches to the target, so that the target outlives it.
 *
 * A debugger lets go cleanly when its input ends, and that happens however pcap ends. Signals are
 * not so safe. gdb passes SIGINT on to the target; and SIGTERM, SIGHUP or SIGKILL, while it has a
 * thread in a call, leave that thread to return into nothing. So the tool runs in a session of its
 * own, under a guard process that outlives pcap. The guard ends it only after the deadline, and
 * only while it keeps the target stopped.
 */
#pragma once

#include "lib/base/bytes.h"
#include "lib/base/error.h"

#include <sys/types.h>

struct tool_command {
	const char *program;		/* the user's choice, or a name to find on PATH */
	const char *const *arguments;	/* after its name; ends with NULL; or NULL */
	const char *const *environment; /* NAME=VALUE, added to ours; likewise */
	pid_t target;
	uint64_t deadline;	 /* by clock_now */
	const char *user_status; /* if set, root runs it as that user; see identity.h */
	/* The guard calls these, if they are set, even when pcap is gone. */
	uint64_t (*measure_work)(const void *context); /* while this changes, the tool is spared */
	void (*clean_up)(const void *context);	       /* once it has ended */
	const void *context;
};

struct tool {
	const char *program;
	bool missing; /* there is no such program */
	bool late;    /* the deadline has passed */
	bool given_up;
	uint64_t deadline, grace;
	pid_t guard;
	int input, output, complaints, reports;
	struct buffer received;
	size_t consumed, searched;
};

/* Finish the tool even if this fails. */
struct error *tool_start(struct tool *tool, const struct tool_command *command);
struct error *tool_send(struct tool *tool, const char *text);
/* The line has no line end, and lasts until the next call. The end of the output is an error. */
struct error *tool_read_line(struct tool *tool, char **ret);
/* Brings the deadline forward to now, for a tool that is known to be stuck. */
void tool_give_up(struct tool *tool);
/* Ends its input and waits for it. Fails if it did not let go of the target by itself. */
struct error *tool_finish(struct tool *tool);
