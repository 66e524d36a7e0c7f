#pragma once

#include "capture/job/processes.h"

/* Slurm's daemon starts the tasks of an srun. This makes the local ones that srun's children. */
void srun_adopt_tasks(struct processes *processes, struct process *srun);
