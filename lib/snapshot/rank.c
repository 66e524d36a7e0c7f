#include "lib/snapshot/rank.h"

#include "lib/base/text.h"

struct launcher {
	const char *rank, *size, *local_size;
	bool (*counts)(const text_list *environment); /* NULL if the rank always does */
};

static struct maybe number_in(const text_list *environment, const char *name)
{
	const char *text = name ? environment_find(environment, name) : NULL;
	int number;

	return text && text_to_int(text, &number) ? known((uint64_t)number) : (struct maybe){ 0 };
}

/* RANK alone could mean anything. */
static bool is_torchrun(const text_list *environment)
{
	return number_in(environment, "LOCAL_RANK").known &&
	       number_in(environment, "WORLD_SIZE").known;
}

/* Slurm's own variables give the same rank, and the size too. */
static bool is_not_from_slurm(const text_list *environment)
{
	return !text_starts_with(environment_find(environment, "PMIX_NAMESPACE"), "slurm.");
}

/* A batch script or salloc's shell is task 0, in a step with no id or one near 2^32. */
static bool is_not_batch_step(const text_list *environment)
{
	return !environment_find(environment, "SLURM_JOB_ID") ||
	       number_in(environment, "SLURM_STEP_ID").known;
}

/* The one that is most often inside the others comes first. */
static const struct launcher launchers[] = {
	{ "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", is_torchrun },
	{ "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE" },
	{ "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE" },
	{ "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS" },
	{ "PALS_RANKID", NULL, "PALS_LOCAL_SIZE" },
	{ "FLUX_TASK_RANK", "FLUX_JOB_SIZE" },
	{ "PMIX_RANK", .counts = is_not_from_slurm },
	{ "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", .counts = is_not_batch_step },
};

static struct job_place place_from(const struct launcher *launcher, const text_list *environment)
{
	struct maybe rank = number_in(environment, launcher->rank);

	if (!rank.known || (launcher->counts && !launcher->counts(environment)))
		return (struct job_place){ 0 };
	return (struct job_place){ rank, number_in(environment, launcher->size),
				   number_in(environment, launcher->local_size) };
}

struct job_place rank_find(const text_list *environment, const text_list *inherited)
{
	for (size_t i = 0; i < COUNT_OF(launchers); i++) {
		struct job_place own = place_from(&launchers[i], environment), outer = { 0 };

		if (own.rank.known && inherited)
			outer = place_from(&launchers[i], inherited);
		if (own.rank.known && (!outer.rank.known || outer.rank.value != own.rank.value ||
				       outer.size.value != own.size.value))
			return own;
	}
	return (struct job_place){ 0 };
}
