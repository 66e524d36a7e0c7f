/* Tells a tree's ranks from the launchers, wrappers and children that have the same variables. */
#pragma once

#include "capture/job/processes.h"

/* Examines the processes from `top` down, gives each its head, and adds them to `tree`. */
void ranks_mark(struct processes *processes, struct process *top, process_list *tree);
/* The process that does a rank's work; NULL if `head` begins no rank, or only a launcher. */
struct process *rank_process(struct process *head);
/* What started the rank, past any wrappers that hide its variables; or NULL. */
struct process *rank_launcher(const struct process *head);
