/* Runs the shell's queries, each on one moment of the target. */
#pragma once

#include "analyze/shell/live.h"

struct runner {
	struct session *session;
	struct series series;
	enum format format;
	bool is_interactive; /* then Ctrl-C cancels, and does not end the program */
	bool has_memory;     /* the snapshots are whole, and so will later ones be */
	bool has_quit;
};

struct error *runner_start(struct runner *runner);
struct error *runner_refresh(struct runner *runner);
/* Refreshes first, and says so, if the script needs memory that was not captured. */
struct error *runner_query(struct runner *runner, const struct script *script);
/* For SQL that reads none of the inputs. */
struct error *runner_list(struct runner *runner, const char *sql);
