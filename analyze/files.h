/* Finds and opens the files that the command line names, many at a time. */
#pragma once

#include "analyze/saved/reading.h"

struct input_file {
	char *path;
	size_t argument; /* which one led to it */
	bool in_folder;
	/* At most one of these; none for a file in a folder that is not an input. */
	struct snapshot *snapshot;
	struct saved *saved;
	struct error *error;
};

typedef ARRAY(struct input_file) input_file_list;

/* A folder gives its files, in the order of their names. */
struct error *files_list(const char *path, size_t argument, input_file_list *files);
void files_open(input_file_list *files);
