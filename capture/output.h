/* A snapshot's file: private, and visible under its name only once it is whole. */
#pragma once

#include "lib/base/error.h"

struct output {
	int fd;		 /* seekable, whatever the destination */
	int stream;	 /* a pipe or device to pass the file on to; or -1 */
	char *directory; /* where `fd` lies */
	char *partial;	 /* its name, on a file system that has no unnamed files */
};

/* Refuses a folder, pipe or device. `directory` is where the file will be made, to free. */
struct error *output_require_file(const char *pattern, char **directory);
/* Close the output even if this fails. */
struct error *output_open(const char *pattern, struct output *output);
struct error *output_open_in(const char *directory, struct output *output);
/* For a writer that needs a name, which is then `partial`. */
struct error *output_open_named(const char *path, struct output *output);
struct error *output_publish(struct output *output, const char *path);
/* Never replaces a file. A failure sets errno. */
bool output_publish_new(const struct output *output, const char *path);
/* Puts the first free number after `number` into `path`, before its suffixes, and updates both. */
struct error *output_publish_numbered(const struct output *output, char **path, unsigned *number);
/* Takes the first variant of `path` that is free, and updates it. */
struct error *output_publish_beside(const struct output *output, char **path);
void output_close(struct output *output);
