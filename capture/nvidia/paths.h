/* The driver works inside the process: with its mounts, its working directory and its rights. */
#pragma once

#include "capture/gpu/gpu.h"

#define MPS_VARIABLE "CUDA_MPS_PIPE_DIRECTORY"
/* A process with a lower limit on file size could be killed by its own dump. */
#define LIMIT_FOR_LIGHT_DUMP (4096 * MIB)

/* The socket by which a client finds the MPS daemon, given that variable or NULL; to free. */
char *mps_control_path(const char *directory);
/* Whether the path is absolute, and leads both of us to one file. */
bool path_is_shared(const struct target *target, const char *path);
/* A dump that filled the memory would bring the OOM killer down on the process. */
bool directory_suits_dump(const struct gpu_request *request, const char *path);
/* Opens a regular file of the process's user, and takes its name away; or -1. */
int dump_file_take(const struct target *target, const char *path);
