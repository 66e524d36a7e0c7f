#pragma once

#include "capture/linux/tracer.h"

/* Adds the tracer's threads to the snapshot, and sets the host's architecture. */
struct error *threads_read(const struct tracer *tracer, struct snapshot *snapshot);

/* Reads the text of /proc/TID/syscall. False if the thread is running. */
bool syscall_parse(char *text, struct cpu_syscall *call, uint64_t *sp, uint64_t *pc);
/* A stop turns a timed wait into restart_syscall. Names it as the snapshot of that stop does. */
void threads_recall_waits(struct snapshot *snapshot, const struct snapshot *earlier);
