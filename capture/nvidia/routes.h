/* The two ways to ask the driver. Each leaves an unnamed file that is yet to be checked. */
#pragma once

#include "capture/gpu/gpu.h"

struct cuda_result {
	int fd;
	struct maybe taken_at, pause;
	bool disturbed; /* the driver has been asked, so no other way should be tried */
};

struct error *cuda_by_attach(struct gpu_request *request, struct snapshot *snapshot,
			     struct cuda_result *result);

/* Whether the process started with a trigger pipe. */
bool cuda_has_trigger(const struct snapshot *snapshot);
struct error *cuda_by_trigger(struct gpu_request *request, struct snapshot *snapshot,
			      struct cuda_result *result);
