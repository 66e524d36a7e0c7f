/* The system calls in which a thread waits for another process. */
#pragma once

#include "lib/snapshot/snapshot.h"

enum blocked_call {
	BLOCKED_OTHERWISE,
	BLOCKED_READING_PIPE,
	BLOCKED_WRITING_PIPE,
	BLOCKED_ON_FILE_LOCK,
	BLOCKED_ON_CHILD,
};

enum blocked_call blocked_call_of(const struct snapshot *snapshot, const struct thread *thread);
/* The open file that the call's first argument names; or NULL. */
const struct open_file *blocked_call_file(const struct snapshot *snapshot,
					  const struct thread *thread);
/* The one child that it waits for, by its id in the thread's own pid namespace. */
struct maybe blocked_call_child(const struct thread *thread);
