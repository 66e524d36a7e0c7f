#include "capture/job/job.h"
#include "capture/job/ranks.h"
#include "capture/job/srun.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <unistd.h>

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

static const char *variable(const struct process *process, const char *name)
{
	return environment_find(&(process->head ?: process)->environment, name);
}

static const char *slurm_step(struct search *search, const struct process *process)
{
	const char *job = variable(process, "SLURM_JOB_ID"),
		   *step = variable(process, "SLURM_STEP_ID");

	return job && step ? arena_format(&search->processes.arena, "%s.%s", job, step) : NULL;
}

static struct candidate *candidate_for(struct search *search, uint64_t origin, const char *id)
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
	struct candidate *candidate =
		candidate_for(search, launcher ? (uint64_t)launcher->pid : 0,
			      variable(rank, "PMIX_NAMESPACE") ?: slurm_step(search, rank));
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
static void add_silent_ranks(struct search *search, struct candidate *candidate)
{
	const struct process *launcher = map_get(&search->processes.by_pid, candidate->origin);

	if (!launcher || launcher->pid == INIT)
		return;
	array_each(child, &launcher->children)
		if ((*child)->head != *child && (*child)->role == ROLE_PROGRAM &&
		    has_namesake(&candidate->members, *child)) {
			(*child)->head = NULL;
			(*child)->is_silent_rank = true;
			array_add(&candidate->members, *child);
		}
}

/* Its children still show them. */
static void drop_children_of_silent_ranks(struct search *search)
{
	size_t kept = 0;

	array_each(candidate, &search->candidates) {
		const struct process *above = map_get(&search->processes.by_pid, candidate->origin);

		while (above && !above->is_silent_rank)
			above = above->parent;
		if (above)
			array_free(&candidate->members);
		else
			search->candidates.items[kept++] = *candidate;
	}
	search->candidates.count = kept;
}

static void gather_ranks(struct search *search, const struct process *passed_over)
{
	array_each(head, &search->tree) {
		struct process *rank = *head == passed_over ? NULL : rank_process(*head);

		if (rank && !is_beside_self(search, rank))
			add_rank(search, rank);
	}
	array_each(candidate, &search->candidates)
		add_silent_ranks(search, candidate);
	drop_children_of_silent_ranks(search);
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

static bool is_worker(const struct search *search, const struct process *process)
{
	return process->role == ROLE_PROGRAM && !starts_locales(search, process);
}

/* Of those that have ended, only the likes of a living one are missed. */
static void gather_tree(struct search *search)
{
	process_list *members = &candidate_for(search, 0, NULL)->members;

	for (int living = 1; living >= 0; living--)
		array_each(process, &search->tree)
			if (proc_lives((*process)->pid, (*process)->stat.started) == living &&
			    is_worker(search, *process) &&
			    (living || has_namesake(members, *process)))
				array_add(members, *process);
}

static struct error *find_under(struct search *search, pid_t pid)
{
	struct process *top = map_get(&search->processes.by_pid, (uint64_t)pid);

	if (!top)
		return error_new("no such process: %d; find the launcher's id with ps or pgrep",
				 pid);
	array_each(process, &search->processes.all)
		if (text_equal((*process)->stat.name, "srun") && process_is_within(*process, top))
			srun_adopt_tasks(&search->processes, *process);
	ranks_mark(&search->processes, top, &search->tree);
	gather_ranks(search, top);
	if (!search->candidates.count)
		gather_tree(search);
	if (!search->candidates.items->members.count)
		return error_new("%s (pid %d) has no ranks on this node; run pcap where they are, "
				 "with --job-name",
				 top->stat.name, pid);
	array_each(candidate, &search->candidates)
		candidate->matches = true;
	return NULL;
}

static bool runs_program(const struct process *process, const char *name)
{
	AUTO_FREE char *locale = must_format(CHAPEL_LOCALE, name);

	return process_runs(process, name) || process_runs(process, locale);
}

static bool answers_to(struct search *search, const struct process *rank, const char *name)
{
	static const char *const variables[] = {
		"SLURM_JOB_ID", "SLURM_JOB_NAME", "PMIX_NAMESPACE", "TORCHELASTIC_RUN_ID",
		"PBS_JOBID",	"LSB_JOBID",	  "FLUX_JOB_ID",    "PALS_APID",
	};

	for (size_t i = 0; i < COUNT_OF(variables); i++)
		if (text_equal(variable(rank, variables[i]), name))
			return true;
	return text_equal(slurm_step(search, rank), name) || runs_program(rank, name);
}

static size_t count_matches(const struct search *search)
{
	size_t count = 0;

	array_each(candidate, &search->candidates)
		count += candidate->matches;
	return count;
}

static void match_ranks(struct search *search, const char *name)
{
	array_each(candidate, &search->candidates)
		array_each(member, &candidate->members)
			candidate->matches =
				candidate->matches || answers_to(search, *member, name);
	/* Init inherits what ranks leave running in the background. */
	array_each(candidate, &search->candidates)
		if (candidate->origin == INIT && count_matches(search) > 1)
			candidate->matches = false;
}

static void match_programs(struct search *search, const char *name)
{
	array_each(process, &search->tree) {
		if (!(*process)->executable || !runs_program(*process, name) ||
		    !is_worker(search, *process))
			continue;

		struct candidate *candidate = candidate_for(search, (*process)->stat.group, NULL);

		candidate->matches = true;
		array_add(&candidate->members, *process);
	}
}

static struct error *ambiguous(const struct search *search, const char *name)
{
	AUTO_BUFFER list = { 0 };

	array_each(candidate, &search->candidates) {
		if (!candidate->matches)
			continue;
		buffer_format(&list, "%s%zu of %s (--job %" PRIu64, list.size ? "; " : "",
			      candidate->members.count, process_program(*candidate->members.items),
			      candidate->origin);
		if (candidate->id)
			buffer_format(&list, " or --job-name %s", candidate->id);
		buffer_add_text(&list, ")");
	}
	return error_new("'%s' names %zu jobs on %s; choose one: %s", name, count_matches(search),
			 job_host(), buffer_text(&list));
}

static void forget_candidates(struct search *search)
{
	array_each(candidate, &search->candidates)
		array_free(&candidate->members);
	array_free(&search->candidates);
}

static struct error *find_named(struct search *search, const char *name)
{
	array_each(process, &search->processes.all)
		if (!(*process)->parent)
			ranks_mark(&search->processes, *process, &search->tree);
	gather_ranks(search, NULL);
	match_ranks(search, name);
	if (!count_matches(search)) {
		forget_candidates(search);
		match_programs(search, name);
	}
	if (!count_matches(search))
		return error_new("no job of yours on %s is named '%s'; give its program's name, "
				 "Slurm job id or PMIx namespace",
				 job_host(), name);
	return count_matches(search) > 1 ? ambiguous(search, name) : NULL;
}

/* Returns how many ranks its launcher has placed on this node; or 0. */
static uint64_t add_members(const struct candidate *candidate, struct job *job)
{
	bool unranked = !candidate->ranked && candidate->members.count > 1;
	uint64_t placed = 0;

	array_each(member, &candidate->members) {
		const struct process *head = (*member)->head;
		struct job_place place = head && !unranked ? head->place : (struct job_place){ 0 };

		array_add(&job->processes, (*member)->pid, (*member)->stat.started, place.rank,
			  unranked);
		if (candidate->ranked)
			placed = MAX(placed, place.local_size.value);
	}
	return placed;
}

static int compare_processes(const void *left, const void *right)
{
	const struct job_process *a = left, *b = right;

	if (a->rank.known != b->rank.known)
		return a->rank.known ? -1 : 1;
	return COMPARE(a->rank.value, b->rank.value) ?: COMPARE(a->pid, b->pid);
}

static void warn_of_repeats(const struct job *job)
{
	for (size_t i = 1; i < job->processes.count; i++) {
		const struct job_process *process = &job->processes.items[i];

		if (process->rank.known && process->rank.value == process[-1].rank.value) {
			text_notice("processes %d and %d are both rank %" PRIu64
				    ", so this is more "
				    "than one job; to take one, give its own launcher",
				    process[-1].pid, process->pid, process->rank.value);
			return;
		}
	}
}

struct error *job_find(const struct job_options *options, struct job *job)
{
	struct search search = { 0 };
	uint64_t placed = 0;

	processes_list(&search.processes);
	search.self = map_get(&search.processes.by_pid, (uint64_t)getpid());

	struct error *error = options->name ? find_named(&search, options->name)
					    : find_under(&search, options->launcher);

	array_each(candidate, &search.candidates) {
		uint64_t here = !error && candidate->matches ? add_members(candidate, job) : 0;

		placed = MAX(placed, here);
	}
	job->absent = placed - MIN(placed, job->processes.count);
	array_sort(&job->processes, compare_processes);
	warn_of_repeats(job);
	forget_candidates(&search);
	array_free(&search.tree);
	processes_free(&search.processes);
	return error;
}
