#pragma once

#include "capture/linux/attempt.h"

/* Adds what needs no stop: files, logs, devices and the causes of waits. Then ends the core. */
struct error *complete_snapshot(struct capture *capture);
