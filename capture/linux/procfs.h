/* Small readers for /proc. A `directory` is an open /proc/ID, which a reused id cannot confuse. */
#pragma once

#include "lib/snapshot/snapshot.h"

typedef ARRAY(int) id_list;

int proc_open(pid_t id);
/* The numbered entries of a subdirectory, such as "task" or "fd". */
bool proc_list(int directory, const char *name, id_list *out);
/* Where a link points, to free; or NULL. */
char *proc_link(int directory, const char *name);
/* The number that a file starts with. */
struct maybe proc_file_number(int directory, const char *name);

/* In text made of "Name: value" or "name value" lines, where a value starts; or NULL. */
const char *proc_field(const char *text, const char *name);
/* Scaled to bytes if it is in kB; 0 if it is absent. */
uint64_t proc_number(const char *text, const char *name);
/* An id in the task's own pid namespace, from a field such as NSpid. */
uint64_t proc_inner_id(const char *status, const char *name);

struct task_stat {
	char name[64];
	char state;
	uint64_t flags, user_ticks, system_ticks, pending, blocked, cpu;
	uint64_t parent, group, started, resident;
};

bool proc_task_stat(int directory, pid_t tid, struct task_stat *ret);
bool proc_has_thread_in_state(int directory, char state);
char *proc_task_file(int directory, pid_t tid, const char *name);

/* Whether the process that `started` then has a thread that is not ending. */
bool proc_lives(pid_t pid, uint64_t started);

static inline bool task_has_ended(const struct task_stat *stat)
{
	return stat->state == 'Z' || stat->state == 'X';
}
