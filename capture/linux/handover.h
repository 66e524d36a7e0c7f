/*
 * A thread has room for one tracer. The watcher of a wrapped command gives its place up to whoever
 * asks on its socket, and takes it back when that connection ends, however it ends.
 *
 * The sockets have abstract names, which leave no file and reach no other machine.
 */
#pragma once

#include "capture/linux/target.h"

#define WATCHER_NAME "pcap-watcher"

enum watcher_topic {
	WATCHER_HAND_OVER, /* the process whose id is given */
	/* From the watcher of another rank: */
	WATCHER_RANK_FAILED,
	WATCHER_RANK_TIMED_OUT,
	WATCHER_RANK_KILLED,
};

/* A connection carries one. */
struct watcher_message {
	int32_t topic, pid;
};

bool is_watcher(pid_t pid);
/* The name of the socket for handovers; to free. */
char *watcher_socket_name(pid_t watcher);

/* These return a descriptor, or -1. Each end checks that the other is its own user, or root. */
int watcher_listen(const char *name);
int watcher_accept(int listener);
/* `watcher` is the process that must be behind the name; or 0 for any of our user's. */
int watcher_send(const char *name, pid_t watcher, struct watcher_message message);

bool watcher_receive(int connection, struct watcher_message *ret);

/* Returns -1 if no watcher has let go of the process. */
int handover_begin(const struct target *target);
void handover_return(int handover);
/* Returns it too, and waits until the watcher is back in its place. May be called again. */
void handover_end(int *handover);
