/* Sorts processes into the jobs that they could make up. */
#pragma once

#include "capture/job/processes.h"

/* Chapel's launcher NAME starts each locale as NAME_real. */
#define CHAPEL_LOCALE "%s_real"
#define INIT 1

/* The processes that one launcher has started for one job. */
struct candidate {
	uint64_t origin; /* the launcher; without ranks, the process group */
	const char *id;	 /* or NULL */
	process_list members;
	bool ranked, matches;
};

struct search {
	struct processes processes;
	process_list tree;
	ARRAY(struct candidate) candidates;
	const struct process *self;
};

/* Adds it if it is new. The pointer lasts until the next is added. */
struct candidate *search_candidate(struct search *search, uint64_t origin, const char *id);
void search_forget_candidates(struct search *search);

/* Makes a candidate of each launcher's ranks in the tree. `passed_over` may be NULL. */
void search_gather_ranks(struct search *search, const struct process *passed_over);
/* Makes one of all its workers. Of those that have ended, only the likes of a living one count. */
void search_gather_tree(struct search *search);
/* Whether it would count in a job without ranks. */
bool search_is_worker(const struct search *search, const struct process *process);

/* These are NULL if it has none. */
const char *rank_variable(const struct process *process, const char *name);
const char *rank_slurm_step(struct search *search, const struct process *process);
