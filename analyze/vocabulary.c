#include "analyze/vocabulary.h"

#include "analyze/views.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"
#include "schema/schema.h"

#include <ctype.h>

#define MOST_HOLDERS 6

static bool words_have(const struct words *words, const char *word)
{
	array_each(known, &words->list)
		if (!strcasecmp(*known, word))
			return true;
	return false;
}

void words_add(struct words *words, const char *word)
{
	if (word && !words_have(words, word))
		array_add(&words->list, arena_text(&words->arena, word));
}

void words_free(struct words *words)
{
	array_free(&words->list);
	arena_free(&words->arena);
}

static int add_result(void *words, int count, char **values, char **names)
{
	(void)count, (void)names;
	if (!view_exists(*values))
		words_add(words, *values);
	return 0;
}

void words_add_tables(struct words *words, sqlite3 *database)
{
	for (const struct table_schema *const *table = schema_tables; *table; table++)
		words_add(words, (*table)->name);
	sqlite3_exec(database,
		     "select name from (select * from sqlite_master union all "
		     "select * from sqlite_temp_master) where type in ('table', 'view')",
		     add_result, words, NULL);
}

static void add_columns_of(struct words *words, sqlite3 *database, const char *name)
{
	const struct table_schema *table = schema_named(name);
	char *sql = sqlite3_mprintf("select name from pragma_table_info(%Q)", name);

	for (size_t i = 0; table && table->columns[i].name; i++)
		words_add(words, table->columns[i].name);
	if (!table)
		sqlite3_exec(database, sql, add_result, words, NULL);
	sqlite3_free(sql);
}

static size_t name_size(const char *text)
{
	size_t size = 0;

	while (isalnum((unsigned char)text[size]) || text[size] == '_' || text[size] & 0x80)
		size++;
	return size;
}

/* Adds the names in the SQL: those that follow one of `marks`, or with NULL, all. */
static void add_names(struct words *words, const char *sql, const char *marks)
{
	static const char *const quotes[][2] = { { "'", "'" }, { "--", "\n" }, { "/*", "*/" } };

	for (const char *next = sql; *next;) {
		size_t size = name_size(next);

		if (size && (!marks || (next > sql && strchr(marks, next[-1]))))
			words_add(words, arena_copy(&words->arena, next, size));
		for (size_t i = 0; !size && i < COUNT_OF(quotes); i++) {
			if (!text_starts_with(next, quotes[i][0]))
				continue;

			const char *end = strstr(next + strlen(quotes[i][0]), quotes[i][1]);

			size = end ? (size_t)(end - next) + strlen(quotes[i][1]) : strlen(next);
		}
		next += MAX(size, 1);
	}
}

void words_add_parameters(struct words *words, const char *sql)
{
	add_names(words, sql, ":@$");
}

void words_add_columns(struct words *words, sqlite3 *database, const char *sql)
{
	AUTO_WORDS tables = { 0 }, named = { 0 };
	bool any_named = false;

	words_add_tables(&tables, database);
	add_names(&named, sql, NULL);
	array_each(table, &tables.list)
		any_named |= words_have(&named, *table);
	array_each(table, &tables.list)
		if (!any_named || words_have(&named, *table))
			add_columns_of(words, database, *table);
}

void words_add_functions(struct words *words, sqlite3 *database)
{
	sqlite3_exec(database, "select distinct name from pragma_function_list order by builtin",
		     add_result, words, NULL);
}

/* For a column that is spelt right, but belongs to other tables. */
static void name_holders(struct buffer *out, const char *column)
{
	size_t count = 0;

	for (const struct table_schema *const *table = schema_tables; *table; table++)
		for (const struct column *own = (*table)->columns; own->name; own++)
			if (!strcasecmp(own->name, column) && count++ < MOST_HOLDERS)
				buffer_format(out, "%s%s", count > 1 ? ", " : "; it is in ",
					      (*table)->name);
	buffer_add_text(out, count > MOST_HOLDERS ? " and more" : "");
}

struct error *sql_error(sqlite3 *database, const char *sql)
{
	AUTO_FREE char *message = must_copy(sqlite3_errmsg(database));
	const char *name = strrchr(message, '.') ?: strrchr(message, ' ');
	struct spelling spelling = { name ? name + 1 : "" };
	AUTO_BUFFER advice = { 0 };
	AUTO_WORDS words = { 0 };

	if (text_starts_with(message, "no such table")) {
		words_add_tables(&words, database);
	} else if (text_starts_with(message, "no such column")) {
		words_add_columns(&words, database, sql);
		name_holders(&advice, spelling.typed);
	} else if (text_starts_with(message, "no such function")) {
		words_add_functions(&words, database);
	}
	array_each(word, &words.list)
		spelling_offer(&spelling, *word);
	buffer_add_text(&advice, spelling.advice);
	if (!advice.size && words.list.count && !strstr(message, "function:"))
		buffer_add_text(&advice, "; panalyze --schema lists them");
	return error_new("%s%s", message, buffer_text(&advice));
}
