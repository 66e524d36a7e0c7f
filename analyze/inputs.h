#pragma once

#include "analyze/needs.h"
#include "analyze/options.h"
#include "analyze/world.h"
#include "capture/chapel/folder.h"
#include "capture/job/live.h"

struct inputs {
	const struct options *options;
	snapshot_list snapshots;
	saved_list databases;
	struct chapel_folders chapel;
	size_t unreadable; /* files; each has been reported */
};

/* Those of the options: cores, CUDA dumps, Chapel logs, saved databases, and folders of them. */
struct error *inputs_add_paths(struct inputs *inputs);
/* Those of the options: processes, a job and a chip. */
struct error *inputs_add_running(struct inputs *inputs, struct sql_needs needs);
/* Joins each CUDA dump to its host's core, if that is among them, and hands all over. */
struct error *inputs_finish(struct inputs *inputs, struct world *world);
/* Frees what has not been handed over. */
void inputs_free(struct inputs *inputs);
