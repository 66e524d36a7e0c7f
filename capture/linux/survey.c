#include "capture/linux/survey.h"

#include "capture/linux/fork_rules.h"
#include "capture/linux/headroom.h"
#include "capture/linux/live_view.h"
#include "capture/linux/storage.h"

#include <inttypes.h>

/* The ranks of a job share the machine and wait for one another, so their memory counts as one. */
uint64_t survey_size(const struct capture *capture)
{
	const struct cohort_member *member = capture->request->member;

	return MAX(fork_shared_size(&capture->target), member ? member->cohort->size : 0);
}

/* A live query answers what it can, rather than take memory that the job may need. */
static void choose_extent(struct capture *capture)
{
	uint64_t size = survey_size(capture);

	capture->stacks_only = capture->request->stacks_only;
	if (capture->stacks_only || !capture->request->for_query || size <= headroom_for_output())
		return;
	capture->stacks_only = true;
	snapshot_add_problem(capture->snapshot, "memory",
			     "save a snapshot with pcap, and query that",
			     "a copy of the %s's %" PRIu64
			     " MiB does not fit in memory, so its heap was left out",
			     capture->request->member ? "job" : "process", size / MIB);
}

const char *survey_fork_rules(const struct capture *capture)
{
	return fork_rules_for_process(&capture->target,
				      capture->stacks_only ? UINT64_MAX : survey_size(capture));
}

/* Stacks alone are forked for only when there are OpenMP tasks to follow. */
static const char *rules_before_regions(const struct capture *capture)
{
	const struct openmp *openmp = capture->essentials.openmp;

	if (capture->stacks_only && (!openmp || !openmp->runtimes.count))
		return ONLY_STACKS;
	return survey_fork_rules(capture)
		       ?: fork_rules_for_machine(&capture->target, survey_size(capture),
						 storage_takes_memory(capture));
}

void survey_target(struct capture *capture)
{
	const struct target *target = &capture->target;
	const char **why = &capture->why_frozen;

	choose_extent(capture);
	if (!*why && (capture->request->freeze || capture->request->occasion))
		*why = capture->stacks_only	  ? ONLY_STACKS
		       : capture->request->freeze ? "--freeze"
						  : "its job was ending";
	if (!capture->stacks_only)
		*why = *why ?: rules_before_regions(capture);
	if (*why && !capture->stacks_only)
		return;

	struct error *error =
		regions_read(target->directory, &capture->snapshot->arena, &capture->regions);

	if (error) { /* the thread that we looked through has ended */
		error_free(error);
		capture->regions.list.count = 0;
		*why = *why ?: "its mappings could not be read in advance";
	}
	if (capture->stacks_only) {
		essentials_prepare(&capture->essentials,
				   live_view_create(target, &capture->regions),
				   !capture->request->without_openmp);
		*why = *why ?: rules_before_regions(capture);
	}
	*why = *why ?: fork_rules_for_regions(&capture->regions);
	*why = *why ?: loan_find_code(&capture->loan, target, &capture->regions);
}
