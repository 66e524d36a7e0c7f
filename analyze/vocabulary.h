/* The names that SQL can use, for completion and for advice on a misspelt one. */
#pragma once

#include "lib/base/error.h"
#include "lib/snapshot/snapshot.h"

#include <sqlite3.h>

/* A zeroed one is empty. */
struct words {
	text_list list;
	struct arena arena;
};

#define AUTO_WORDS CLEANUP(words_free) struct words

void words_add(struct words *words, const char *word);
void words_free(struct words *words);

/* Ours, and then those that the user has made. */
void words_add_tables(struct words *words, sqlite3 *database);
/* Of the tables that `sql` names; if it names none, of all. */
void words_add_columns(struct words *words, sqlite3 *database, const char *sql);
void words_add_functions(struct words *words, sqlite3 *database);
/* The names after :, @ or $, outside strings and comments. */
void words_add_parameters(struct words *words, const char *sql);

/* The connection's latest error, which came from `sql`, with advice. */
struct error *sql_error(sqlite3 *database, const char *sql);
