/* The machine's processes as a tree, and what each could be to a job. */
#pragma once

#include "capture/linux/procfs.h"
#include "lib/base/map.h"
#include "lib/snapshot/rank.h"

enum role {
	ROLE_PROGRAM,
	ROLE_WRAPPER,  /* a shell or tool that runs one program */
	ROLE_LAUNCHER, /* starts ranks, or is pcap: never a rank itself */
};

struct process {
	pid_t pid;
	struct task_stat stat;
	struct process *parent;
	ARRAY(struct process *) children;

	/* From process_examine. All are empty if it has ended, or is not ours to look into. */
	const char *executable;
	text_list arguments, environment;
	enum role role;

	/* The rank's first process, whose variables it has inherited; or NULL. */
	struct process *head;
	bool is_silent_rank; /* it is one, but shows no variables */
			     /* Of a head: */
	struct job_place place;
	bool holds_ranks, holds_launcher;
};

typedef ARRAY(struct process *) process_list;

struct processes {
	process_list all;
	struct map by_pid;
	struct arena arena;
};

void processes_list(struct processes *processes);
void processes_free(struct processes *processes);

void process_examine(struct processes *processes, struct process *process);
void process_move(struct process *process, struct process *parent);
bool process_is_within(const struct process *process, const struct process *ancestor);
/* Its file's name, without the folder. */
const char *process_program(const struct process *process);
/* Whether a user could mean it by this name: that of its program, or of the script that it runs. */
bool process_runs(const struct process *process, const char *name);
bool process_uses_mpi(const struct process *process);
