/* Named queries: those built in, and the .sql files in the user's folders. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/error.h"

#include <stdio.h>

struct named_query {
	const char *name;
	const char *sql;  /* of one that is built in */
	const char *path; /* of the user's */
};

/* By name. A zeroed one is empty. */
struct named_queries {
	ARRAY(struct named_query) list;
	struct arena arena;
};

#define AUTO_NAMED CLEANUP(named_free) struct named_queries

void named_add_built_in(struct named_queries *queries);
struct named_queries named_all(void);
void named_free(struct named_queries *queries);

/* NULL if there is none, in any letter case. */
const struct named_query *named_find(const struct named_queries *queries, const char *name);
/* Sets its SQL, to free even after a failure. */
struct error *named_read(const struct named_query *query, char **sql);
/* Likewise, for a file of SQL as an editor may have saved it. "-" is standard input. */
struct error *sql_read_file(const char *path, char **sql);

struct query_description {
	const char *meaning, *parameters; /* escaped; the latter as "thread, lane" */
};

struct query_description named_describe(struct named_queries *queries,
					const struct named_query *query);
/* For --help. */
void named_print(FILE *out);
/* Makes each line end a line feed, since a comment runs to one. Fails if it is not text. */
struct error *sql_tidy(char *sql, size_t size, const char *origin);
