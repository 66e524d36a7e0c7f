/* --watch: one query, again and again. */
#pragma once

#include "analyze/session.h"

/* The session is registered, and not yet open. Returns when the target ends, or on a failure. */
struct error *watch_run(struct session *session, const struct script *script, const char *asked);
