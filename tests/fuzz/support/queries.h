/* Serves one core in memory as panalyze does, and runs the same SQL on one after another. */
#pragma once

#include "analyze/world.h"

void queries_prepare(const char *sql);
/* NULL if the core is refused. Its bytes must last until queries_close. */
struct world *queries_open(struct bytes core);
/* A statement may fail, as for a user. `parameter` is its ?1, if it has one. */
void queries_run(struct bytes parameter);
void queries_close(void);

/* All of those but the first. */
void queries_answer(struct bytes core);

/* Likewise for dumps without a host, each a snapshot of its own; and for a saved database. */
void queries_answer_dumps(const char *format, const struct bytes *dumps, size_t count);
void queries_answer_saved(const char *path);

/* For a GPU or an Epiphany chip. */
extern const char device_queries[];

/* A private copy, which may be written to and is never freed. */
struct buffer load_file(const char *path);
