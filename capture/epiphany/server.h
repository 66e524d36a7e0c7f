/*
 * A chip through Adapteva's e-server. Nothing is ever attached, since that wakes idle cores, and
 * detaching resumes halted ones. Cores are halted through their DEBUGCMD registers instead.
 */
#pragma once

#include "capture/epiphany/chip.h"

/* Close the chip even if this fails. */
struct error *server_open(const char *address, uint64_t timeout, struct chip **ret);
