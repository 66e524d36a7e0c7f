/* The reader for a live Linux process. */
#pragma once

#include "capture/request.h"

/* The process is running again, or as stopped as it was, by the time this returns. */
struct error *linux_capture(const struct capture_request *request, struct snapshot **ret);
