#pragma once

#include "analyze/report/report.h"
#include "analyze/saved/writing.h"
#include "analyze/script.h"
#include "capture/epiphany/options.h"
#include "capture/gpu/options.h"
#include "capture/job/options.h"

#include <getopt.h>

struct options {
	ARRAY(const char *) inputs;
	ARRAY(pid_t) pids;
	struct job_options job;
	const char *sql, *named_query, *sql_file; /* at most one */
	const char *extract_to, *ompd_library;
	const char *database, *dot; /* files to write */
	struct report_options report;
	struct table_choice tables;
	struct search_paths paths;
	bool interactive;
	uint64_t watch; /* nanoseconds; or 0 */
	enum detail detail;
	bool unfold;
	enum format format;
	struct gpu_options gpu;
	struct epiphany_options epiphany;
};

/* Whether results are printed, and not only files written. */
bool options_have_query(const struct options *options);
bool options_are_live(const struct options *options);
/* Ends the program after --help, or if the usage is wrong. */
struct options options_parse(int argc, char **argv, struct script *script);

/* Parts of that, for the SQLite extension. A wrong value is a usage_error. */
const struct option *options_named(const char *word); /* such as "--exe"; or NULL */
/* False unless it is one that says how files are read, and loads no code. */
bool options_apply_reading(struct options *options, int option, const char *argument);
