/* Runs the readers for whatever is to be captured. */
#pragma once

#include "capture/request.h"

/* Everything is running again, or as stopped as it was, by the time this returns. */
struct error *capture_run(const struct capture_request *request, struct snapshot **ret);
