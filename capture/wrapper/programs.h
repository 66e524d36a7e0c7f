/* What some programs need of the watcher, and how to make a traced thread end or start afresh. */
#pragma once

#include "capture/wrapper/family.h"

/* At its exec. Sets it free, or has it show its system calls, if its program needs that. */
void program_admit(struct member *member, bool is_command);
void program_note_syscall(struct family *family, struct member *member, pid_t tid);
/* Places its trap, if it has an MPI library by now. */
void program_trap_abort(struct member *member);
/* The stopped thread will end its process with this status, once it is resumed. */
bool divert_to_exit(const struct member *member, pid_t tid, int status);
