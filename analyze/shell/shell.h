/* -i: SQL and dot-commands from standard input. */
#pragma once

#include "analyze/session.h"

/* The session is registered, and not yet open. Piped input fails if any of its statements did. */
struct error *shell_run(struct session *session);
