#include "analyze/report/page.h"

#include "analyze/report/report.h"
#include "analyze/script.h"
#include "lib/base/text.h"

/* In bytes. */
#define LONGEST_TEXT 300
#define LONGEST_MESSAGE 6000
#define LONGEST_LIST 48

static const struct {
	const char *name, *text;
} files[] = {
#include "report.inc"
};

const char *page_file(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(files); i++)
		if (text_equal(files[i].name, name))
			return files[i].text;
	abort();
}

static struct error *expand_named(struct buffer *out, const char *sql)
{
	for (const char *open; (open = strchr(sql, '{')); sql = strchr(open, '}') + 1) {
		AUTO_FREE char *name = must_format("%.*s", (int)strcspn(open + 1, "}"), open + 1);
		struct script named = { 0 };

		TRY(script_load_named(&named, name));
		buffer_format(out, "%.*s(%.*s)", (int)(open - sql), sql,
			      (int)(strrchr(named.sql, ';') - named.sql), named.sql);
		script_free(&named);
	}
	buffer_add_text(out, sql);
	return NULL;
}

static void note_failure(struct page *page)
{
	error_keep_first(&page->error, error_new("%s", sqlite3_errmsg(page->database)));
}

sqlite3_stmt *page_query(struct page *page, const char *name)
{
	AUTO_BUFFER sql = { 0 };

	error_keep_first(&page->error, expand_named(&sql, page_file(name)));
	for (const char *rest = buffer_text(&sql); !page->error;) {
		sqlite3_stmt *statement;

		if (sqlite3_prepare_v2(page->database, rest, -1, &statement, &rest)) {
			note_failure(page);
			break;
		}
		sqlite3_bind_int(statement, sqlite3_bind_parameter_index(statement, ":environment"),
				 (page->extras & WITH_ENVIRONMENT) != 0);
		if (!rest[strspn(rest, "\n")])
			return statement;
		page_step(page, statement);
		sqlite3_finalize(statement);
	}
	return NULL;
}

bool page_step(struct page *page, sqlite3_stmt *statement)
{
	int status = statement ? sqlite3_step(statement) : SQLITE_DONE;

	if (status != SQLITE_ROW && status != SQLITE_DONE)
		note_failure(page);
	return status == SQLITE_ROW;
}

void statement_finalize(sqlite3_stmt **statement)
{
	sqlite3_finalize(*statement);
}

bool page_is_full(const struct page *page)
{
	return page->html.size >= page->part->most_bytes;
}

void page_say_left_out(struct page *page, int64_t count, const char *one, const char *many)
{
	if (!count)
		return;
	buffer_add_text(&page->html, "<p class=cut>Left out: ");
	html_count(&page->html, count, one, many);
	buffer_format(&page->html, ". See <code>%s</code>.</p>\n", page->part->see);
}

int64_t page_count_rest(struct page *page, sqlite3_stmt *statement)
{
	int64_t count = 1;

	while (page_step(page, statement))
		count++;
	return count;
}

void html_text(struct buffer *out, const char *text, bool is_message)
{
	AUTO_BUFFER escaped = { 0 };

	bool is_whole =
		text_escape_start(&escaped, text, is_message ? LONGEST_MESSAGE : LONGEST_TEXT,
				  is_message ? "\n\t" : "");

	for (const char *next = buffer_text(&escaped); *next; next++) {
		if (strchr("<>&\"'", *next))
			buffer_format(out, "&#%d;", *next);
		else
			buffer_add(out, next, 1);
	}
	buffer_add_text(out, is_whole ? "" : "…");
}

void html_number(struct buffer *out, int64_t number)
{
	char text[32];

	buffer_add_text(out, sqlite3_snprintf(sizeof(text), text, "%,lld", (long long)number));
}

void html_count(struct buffer *out, int64_t count, const char *one, const char *many)
{
	html_number(out, count);
	buffer_format(out, " %s", count == 1 ? one : many);
}

static int column_named(sqlite3_stmt *row, const char *name, size_t length)
{
	for (int column = 0; column < sqlite3_column_count(row); column++) {
		const char *known = sqlite3_column_name(row, column);

		if (!strncmp(known, name, length) && !known[length])
			return column;
	}
	abort();
}

/* Cut between two items, since part of a number would pass for another. */
static void put_list(struct buffer *out, const char *list)
{
	const char *comma = strlen(list) > LONGEST_LIST ? memrchr(list, ',', LONGEST_LIST) : NULL;
	AUTO_FREE char *start = comma ? must_format("%.*s,…", (int)(comma - list), list) : NULL;

	html_text(out, start ?: list, false);
}

/* Returns whether the column has a value. */
static bool put_field(struct buffer *out, sqlite3_stmt *row, const char *field)
{
	const char *name = field + strspn(field, "+/#,"), *noun = name + strcspn(name, " }");
	int column = column_named(row, name, (size_t)(noun - name));
	const char *text = (const char *)sqlite3_column_text(row, column);
	int64_t number = sqlite3_column_int64(row, column);

	if (!text)
		return false;
	if (*field == '#' || *noun == ' ')
		html_number(out, number);
	else if (*field == ',')
		put_list(out, text);
	else
		html_text(out, *field == '/' ? basename(text) : text, *field == '+');
	if (*noun == ' ')
		buffer_format(out, "%.*s%s", (int)strcspn(noun, "}"), noun, number == 1 ? "" : "s");
	return true;
}

/* Returns where the group ends. */
static const char *put_group(struct buffer *out, sqlite3_stmt *row, const char *next)
{
	size_t start = out->size;
	bool is_known = true;

	for (; *next && *next != ']'; next++) {
		if (*next == '[') {
			next = put_group(out, row, next + 1);
		} else if (*next == '{') {
			is_known &= put_field(out, row, next + 1);
			next += strcspn(next, "}");
		} else {
			buffer_add(out, next, 1);
		}
	}
	if (*next && !is_known)
		out->size = start;
	return next;
}

void html_row(struct buffer *out, sqlite3_stmt *row, const char *template)
{
	put_group(out, row, template);
}
