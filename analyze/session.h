/* The inputs that some options name, served as tables on one SQLite connection. */
#pragma once

#include "analyze/options.h"
#include "analyze/world.h"

/* Set `options`, and leave the rest zero. It must not move, nor end before its connection. */
struct session {
	const struct options *options;
	sqlite3 *database;
	struct world world;
	size_t unreadable; /* inputs; each has been reported */
};

/*
 * `asked` is all the SQL that will run, which spares the views and the parts of a live target that
 * it does not name. NULL stands for any SQL.
 */
struct error *session_register(struct session *session, sqlite3 *database, const char *asked);
/* Likewise, for a further connection. Returns SQLite's status. */
int session_serve(struct session *session, sqlite3 *database, const char *asked);
/*
 * Reads the files and captures the live targets. No query may run before it. Calling it again,
 * between queries, replaces them all; if one cannot be had, the old ones stay.
 */
struct error *session_open(struct session *session, const char *asked);
bool session_has_inputs(const struct session *session);
/* For standard output, as the options ask. */
struct printer session_printer(const struct session *session, const struct script *script);
/* After queries: says on standard error what their results lack. Fails if an input was damaged. */
struct error *session_report(struct session *session);
/* Frees the world. The connection is the caller's to close, and may run no more queries. */
void session_close(struct session *session);
