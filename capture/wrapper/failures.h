/* Tells a failure from what a program survives, and takes its snapshot. Threads are left stopped.
 */
#pragma once

#include "capture/wrapper/watcher.h"

/* The thread has stopped to take a signal. */
void failures_note_signal(struct watcher *watcher, struct member_thread *thread, int signal,
			  const struct cpu_state *state);
/* The thread is at the first instruction of MPI_Abort. */
void failures_note_mpi_abort(struct watcher *watcher, struct member *member, pid_t tid,
			     const struct cpu_state *state);
/* A thread has stopped on its way out, with this wait status. */
void failures_note_exit(struct watcher *watcher, struct member *member, pid_t tid, int status);
/* Drops the provisional snapshot if its fault is over. */
void failures_review(struct member *member);
/*
 * For when the job is ending: saves each process that is in the midst of a crash or of MPI_Abort.
 */
void failures_seek(struct watcher *watcher);
