/*
 * --timeout. After the snapshots the command gets SIGTERM, and a while to act on it. The launcher
 * waits for the command's own process, so it is that which is made to exit with 124.
 */
#pragma once

#include "capture/wrapper/watcher.h"

/* Saves each of the command's programs, and tells the other ranks. */
void timeout_save(struct watcher *watcher);
/* Takes the next step in ending the command; for when the deadline has passed. */
void timeout_press(struct watcher *watcher);
/* From then on, for each stop of a thread of the command's own process. Resumes the thread. */
void timeout_steer(struct watcher *watcher, pid_t tid, int status);
