/* A log as a file, and its first line, which says what run and locale it is of. */
#pragma once

#include "lib/base/error.h"
#include "lib/snapshot/snapshot.h"

#define PROBLEM_CHAPEL "chapel"

struct chapel_header {
	int minor; /* of the format: 4 for 1.4 */
	uint32_t locale, locale_count;
	char run[48];
	int64_t time;
};

/* Has no source, and sets errno, if it fails. */
struct dump chapel_dump_open(const char *path, const char *format);
void chapel_dump_close(struct dump *dump);
/* The snapshot takes over its source. */
void chapel_dump_keep(struct dump *dump, struct snapshot *snapshot);

/* Whether it starts as a log does. */
bool chapel_is_log(const struct dump *dump);
struct error *chapel_header_read(const struct dump *dump, struct chapel_header *ret);
bool chapel_same_run(const struct chapel_header *a, const struct chapel_header *b);

/* For a path such as R/R-12, the length of R/R-; otherwise 0. */
size_t chapel_path_stem(const char *path);
