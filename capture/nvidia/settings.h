/* Has the driver of a command that we run dump at a fault, and listen on its trigger pipe. */
#pragma once

#include "capture/gpu/options.h"

#include <sys/types.h>

/* Each is followed by a pid. It is NULL if the user has chosen the name, or nothing was set. */
struct cuda_names {
	char *dump, *pipe;
};

/* Sets those of our variables that the user has not. Dumps will go to `directory`. */
struct cuda_names cuda_prepare_environment(const struct gpu_options *options,
					   const char *directory);
/* The process's dump, to free; or NULL if there is none. */
char *cuda_find_dump(const struct cuda_names *names, pid_t pid);
void cuda_remove_pipe(const struct cuda_names *names, pid_t pid);
