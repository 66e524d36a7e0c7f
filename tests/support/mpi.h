/* Debian's two MPI libraries. */
#pragma once

#include "tests/support/harness.h"

#include <signal.h>

struct mpi {
	const char *name;     /* tests/targets/ranks.c is built as ranks.NAME */
	const char *launcher; /* to be followed by -n */
};

static const struct mpi mpi_libraries[] = {
	{ "openmpi", "mpirun.openmpi --allow-run-as-root --oversubscribe --mca btl self,vader" },
	{ "mpich", "mpirun.mpich" },
};

#define each_mpi(mpi)                                                                              \
	for (const struct mpi *mpi = mpi_libraries; mpi < mpi_libraries + COUNT_OF(mpi_libraries); \
	     mpi++)

/* Its ranks are in process groups of their own. */
static inline void end_mpi_job(struct target *job)
{
	kill(job->pid, SIGTERM);
	eventually("grep -q '^State:.Z' /proc/%d/status", job->pid);
	discard(job);
}
