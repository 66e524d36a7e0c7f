/* Chooses the job that the user has named. */
#include "capture/job/job.h"
#include "capture/job/ranks.h"
#include "capture/job/search.h"
#include "capture/job/srun.h"
#include "lib/base/text.h"

#include <inttypes.h>
#include <unistd.h>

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
	search_gather_ranks(search, top);
	if (!search->candidates.count)
		search_gather_tree(search);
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
		if (text_equal(rank_variable(rank, variables[i]), name))
			return true;
	return text_equal(rank_slurm_step(search, rank), name) || runs_program(rank, name);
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
		    !search_is_worker(search, *process))
			continue;

		struct candidate *candidate =
			search_candidate(search, (*process)->stat.group, NULL);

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

static struct error *find_named(struct search *search, const char *name)
{
	array_each(process, &search->processes.all)
		if (!(*process)->parent)
			ranks_mark(&search->processes, *process, &search->tree);
	search_gather_ranks(search, NULL);
	match_ranks(search, name);
	if (!count_matches(search)) {
		search_forget_candidates(search);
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
	job->absent = to_size(placed - MIN(placed, job->processes.count));
	array_sort(&job->processes, compare_processes);
	warn_of_repeats(job);
	search_forget_candidates(&search);
	array_free(&search.tree);
	processes_free(&search.processes);
	return error;
}
