/* Runs the OpenMP targets on Debian's two runtimes, or on those in $OPENMP_RUNTIMES. */
#pragma once

#include "tests/support/harness.h"

struct setup {
	const char *environment; /* for env, to choose the runtime */
	const char *suffix;	 /* of the target, as "gcc-O2" */
	const char *library;	 /* as it was installed; the target gets a copy */
	bool is_libomp;
	int version; /* 0 for Debian's */
	bool has_symbols;
};

/* The next one after `*index`, which starts at 0. */
bool next_setup(size_t *index, struct setup *ret);

#define each_setup(setup)                                                                          \
	for (size_t setup##_index = 0, setup##_once = 1; setup##_once; setup##_once = 0)           \
		for (struct setup setup; next_setup(&setup##_index, &setup);)

/* `variables` are more arguments for env. */
struct target start_openmp(const struct setup *setup, const char *variables, const char *program,
			   const char *arguments);
/* Captures until the query gives what is expected: threads that spin cannot say when they wait. */
void capture_once_settled(const struct target *target, const char *sql, const char *expected);
/* Compares every line that omp_truth printed, if it starts with one of `kinds`, with the tables. */
void assert_truth(const char *inputs, const char *said, const char *kinds);
