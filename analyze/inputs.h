#pragma once

#include "analyze/needs.h"
#include "analyze/world.h"
#include "capture/gpu/options.h"
#include "lib/base/error.h"

struct inputs {
	ARRAY(struct snapshot *) snapshots;
	size_t unreadable; /* files; each has been reported */
};

/* A core file or CUDA dump, or a folder of them. */
struct error *inputs_add_path(struct inputs *inputs, const char *path);
struct error *inputs_add_process(struct inputs *inputs, pid_t pid, struct sql_needs needs,
				 const struct gpu_options *gpu);
/* Joins each CUDA dump to its host's core, if that is among them, and hands all over. */
void inputs_finish(struct inputs *inputs, struct world *world);
