/* What a live query must copy from the process, judged by the words in its SQL. */
#pragma once

#include "capture/epiphany/options.h"

struct sql_needs {
	bool memory; /* beyond the stacks */
	bool openmp;
	bool causes; /* of its waits, which lie outside the snapshot */
	bool gpu;    /* or any other device */
	enum chip_extent chip;
	bool without_chapel;
};

/* NULL stands for any SQL. */
struct sql_needs sql_needs(const char *sql);
