#pragma once

#include "capture/epiphany/chip.h"

/* Fills in the chip's cores from e-server's lists of all processes, and of attached threads. */
struct error *server_lists_read(const char *processes, const char *threads, struct chip *chip);
