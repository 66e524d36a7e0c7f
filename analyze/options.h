#pragma once

#include "analyze/script.h"
#include "capture/epiphany/options.h"
#include "capture/gpu/options.h"
#include "capture/job/options.h"

struct options {
	ARRAY(const char *) inputs;
	ARRAY(pid_t) pids;
	struct job_options job;
	const char *sql, *named_query, *sql_file; /* at most one */
	const char *extract_to, *ompd_library;
	enum format format;
	struct gpu_options gpu;
	struct epiphany_options epiphany;
};

/* Ends the program after --help, or if the usage is wrong. */
struct options options_parse(int argc, char **argv, struct search_paths *paths,
			     struct script *script);
