#pragma once

#include "capture/linux/tracer.h"

/* Adds the tracer's threads to the snapshot, and sets the host's architecture. */
struct error *threads_read(const struct tracer *tracer, struct snapshot *snapshot);
