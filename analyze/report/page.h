/* The page as it is written: its queries, and their rows as markup in which text stays text. */
#pragma once

#include "lib/base/bytes.h"
#include "lib/base/error.h"

#include <sqlite3.h>

struct page;

/* One query's share of the page. */
struct page_part {
	const char *file; /* NAME of analyze/report/NAME.sql */
	const char *heading;
	const char *see; /* the arguments of panalyze that give what is left out */
	void (*put)(struct page *page);
	size_t most_bytes;
	unsigned extra; /* that it needs, if any; see report.h */
};

struct page {
	sqlite3 *database;
	unsigned extras;
	const struct page_part *part;
	struct buffer html;  /* of that part */
	struct error *error; /* the first that a query gave */
};

/* A function and its source line, from the columns of those names. */
#define SOURCE_LINE "[<span class=place title=\"{file}\">{/file}[:{line}]</span>]"
#define PLACE "[<code>{function}</code> ]" SOURCE_LINE

/* A file of analyze/report, which the build has embedded. */
const char *page_file(const char *name);

/*
 * Runs a file's statements, except for the last, which it returns to be stepped. NULL after an
 * error. In the SQL, {NAME} stands for that named query, and :environment says whether that may be
 * shown.
 */
sqlite3_stmt *page_query(struct page *page, const char *name);
bool page_step(struct page *page, sqlite3_stmt *statement);
void statement_finalize(sqlite3_stmt **statement);
#define AUTO_STATEMENT CLEANUP(statement_finalize) sqlite3_stmt *

bool page_is_full(const struct page *page);
void page_say_left_out(struct page *page, int64_t count, const char *one, const char *many);
/* The current row and those after it. */
int64_t page_count_rest(struct page *page, sqlite3_stmt *statement);

/* Escapes it, and cuts it if it is long. Only a message keeps its line feeds and tabs. */
void html_text(struct buffer *out, const char *text, bool is_message);
/* With commas between the thousands. */
void html_number(struct buffer *out, int64_t number);
void html_count(struct buffer *out, int64_t count, const char *one, const char *many);
/*
 * Fills in a template from the current row. {name} is a column as text, {+name} as a message,
 * {/name} as a file's name without its folder, {,name} as a list of ranges, {#name} as a number,
 * and {name thing} as a count of things. A part in [brackets] is left out if a column directly in
 * it is NULL.
 */
void html_row(struct buffer *out, sqlite3_stmt *row, const char *template);
