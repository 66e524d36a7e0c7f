/* What the watcher does when a traced thread stops or ends. */
#pragma once

#include "capture/wrapper/watcher.h"

/* Deals with those that are waiting. Returns true if there may be more. */
bool stops_serve(struct watcher *watcher);
/* For a process that has ended, whether or not we saw it do so. */
void stops_forget(struct watcher *watcher, struct member *member);
