/* What the watcher does when a traced thread stops or ends. */
#pragma once

#include "capture/wrapper/watcher.h"

/* Deals with those that are waiting, and sets `stops_due`. SIGCHLD names `likeliest`; or it is 0.
 */
void stops_serve(struct watcher *watcher, pid_t likeliest);
/* For a process that has ended, whether or not we saw it do so. */
void stops_forget(struct watcher *watcher, struct member *member);
