/* Starts e_server.py, the stand-in for Adapteva's server, on the recorded chip. */
#pragma once

#include "tests/support/harness.h"

#define CHIP_DATA "$SHARED/epiphany/"
#define FIRST_STATE "-A -A -A -i / -A -A -A -i / -A -A -A -i / HA -i -i -i"

void need_recordings(void);
struct target start_server(const char *options);
long server_port(const struct target *server);
/* Until it has seen its client leave. */
void await_server(void);
