/* How both commands name a job. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct job_options {
	pid_t launcher;
	const char *name;
};

enum { JOB_OPTION_LAUNCHER = 1280, JOB_OPTION_NAME };

/* clang-format off */
#define JOB_LONG_OPTIONS \
	{ "job", required_argument, NULL, JOB_OPTION_LAUNCHER }, \
	{ "job-name", required_argument, NULL, JOB_OPTION_NAME }
/* clang-format on */

#define JOB_HELP                                                                                   \
	"A parallel job, with all its ranks on this node stopped together:\n"                      \
	"      --job PID              mpirun, srun, torchrun, or the top of any process tree\n"    \
	"      --job-name NAME        the ranks' program or script, a Slurm job id, JOB.STEP or "  \
	"job\n"                                                                                    \
	"                             name, or a PMIx namespace; it holds on every node\n"

/* Returns whether it is one of these options. */
bool job_option_apply(struct job_options *options, int option, const char *argument);

static inline bool job_is_named(const struct job_options *options)
{
	return options->launcher || options->name;
}
