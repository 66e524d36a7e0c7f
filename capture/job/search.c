#include "capture/job/search.h"

#include "capture/job/ranks.h"
#include "lib/base/text.h"

const char *rank_variable(const struct process *process, const char *name)
{
	return environment_find(&(process->head ?: process)->environment, name);
}

const char *rank_slurm_step(struct search *search, const struct process *process)
{
	const char *job = rank_variable(process, "SLURM_JOB_ID"),
		   *step = rank_variable(process, "SLURM_STEP_ID");

	return job && step ? arena_format(&search->processes.arena, "%s.%s", job, step) : NULL;
}

struct candidate *search_candidate(struct search *search, uint64_t origin, const char *id)
{
	array_each(candidate, &search->candidates)
		if (candidate->origin == origin && text_equal(candidate->id, id))
			return candidate;
	return array_add(&search->candidates, origin, id);
}

/* As when pcap has a step of its own, or runs in an interactive shell. A rank may call it too. */
static bool is_beside_self(const struct search *search, const struct process *rank)
{
	return search->self && search->self->head == rank->head &&
	       !process_is_within(search->self, rank);
}

/* Slurm's daemon inherits what a rank has left running in the background. */
static struct process **same_rank(const struct candidate *candidate, const struct process *rank)
{
	array_each(member, &candidate->members)
		if (candidate->id &&
		    (*member)->head->place.rank.value == rank->head->place.rank.value)
			return member;
	return NULL;
}

static void add_rank(struct search *search, struct process *rank)
{
	const struct process *launcher = rank_launcher(rank->head);
	struct candidate *candidate = search_candidate(
		search, launcher ? (uint64_t)launcher->pid : 0,
		rank_variable(rank, "PMIX_NAMESPACE") ?: rank_slurm_step(search, rank));
	struct process **same = same_rank(candidate, rank);

	candidate->ranked = true;
	if (!same)
		array_add(&candidate->members, rank);
	else if (rank->head->stat.started < (*same)->head->stat.started)
		*same = rank;
}

static bool has_namesake(const process_list *list, const struct process *process)
{
	array_each(other, list)
		if (text_equal((*other)->stat.name, process->stat.name))
			return true;
	return false;
}

/* A rank that has ended, is not ours, or has overwritten its variables shows none. */
static void add_silent_ranks(struct search *search, struct candidate *candidate,
			     const struct process *top)
{
	const struct process *launcher = map_get(&search->processes.by_pid, candidate->origin);

	if (!launcher || launcher->pid == INIT || (top && !process_is_within(launcher, top)))
		return;
	array_each(child, &launcher->children)
		if ((*child)->head != *child && (*child)->role == ROLE_PROGRAM &&
		    has_namesake(&candidate->members, *child)) {
			(*child)->head = NULL;
			(*child)->is_silent_rank = true;
			array_add(&candidate->members, *child);
		}
}

/* A silent rank's children still show its variables. */
static void empty_if_within_rank(const struct search *search, struct candidate *candidate)
{
	const struct process *above = map_get(&search->processes.by_pid, candidate->origin);

	for (; above; above = above->parent)
		if (above->is_silent_rank)
			candidate->members.count = 0;
}

void search_gather_ranks(struct search *search, const struct process *passed_over)
{
	array_each(head, &search->tree) {
		struct process *rank = *head == passed_over ? NULL : rank_process(*head);

		if (rank && !is_beside_self(search, rank))
			add_rank(search, rank);
	}
	array_each(candidate, &search->candidates) {
		empty_if_within_rank(search, candidate);
		add_silent_ranks(search, candidate, passed_over);
	}
}

static bool starts_locales(const struct search *search, const struct process *process)
{
	AUTO_FREE char *locale = must_format(CHAPEL_LOCALE, process_program(process));

	if (process->children.count)
		array_each(other, &search->tree)
			if (text_equal(process_program(*other), locale))
				return true;
	return false;
}

bool search_is_worker(const struct search *search, const struct process *process)
{
	return process->role == ROLE_PROGRAM && !starts_locales(search, process);
}

void search_gather_tree(struct search *search)
{
	process_list *members = &search_candidate(search, 0, NULL)->members;

	for (int living = 1; living >= 0; living--)
		array_each(process, &search->tree)
			if (proc_lives((*process)->pid, (*process)->stat.started) == living &&
			    search_is_worker(search, *process) &&
			    (living || has_namesake(members, *process)))
				array_add(members, *process);
}

void search_forget_candidates(struct search *search)
{
	array_each(candidate, &search->candidates)
		array_free(&candidate->members);
	array_free(&search->candidates);
}
