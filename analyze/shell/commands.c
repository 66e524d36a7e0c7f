#include "analyze/shell/commands.h"

#include "analyze/named.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"

#define BLANKS " \t\r\n"

struct command {
	const char *name, *arguments, *meaning;
	size_t most; /* arguments */
	struct error *(*run)(struct runner *runner, const text_list *words);
};

/* Lists go through SQL, so that they are printed as any result is. */
static void add_row(struct buffer *rows, const char *const *cells)
{
	buffer_add_text(rows, rows->size ? ", (" : "(");
	for (; *cells; cells++) {
		char *quoted = sqlite3_mprintf("%Q", *cells);

		buffer_format(rows, "%s%s", quoted, cells[1] ? ", " : ")");
		sqlite3_free(quoted);
	}
}

#define ADD_ROW(rows, ...) add_row(rows, (const char *const[]){ __VA_ARGS__, NULL })

static struct error *list(struct runner *runner, const char *columns, struct buffer *rows)
{
	AUTO_FREE char *sql = must_format("with list (%s) as (values %s) select * from list",
					  columns, buffer_text(rows));

	return runner_list(runner, sql);
}

static struct error *list_tables(struct runner *runner, const text_list *words)
{
	AUTO_WORDS tables = { 0 };
	AUTO_BUFFER rows = { 0 };

	(void)words;
	words_add_tables(&tables, runner->session->database);
	array_each(name, &tables.list)
		ADD_ROW(&rows, *name,
			schema_named(*name) ? schema_named(*name)->description : "Yours.");
	return list(runner, "name, meaning", &rows);
}

static struct error *describe_users_table(struct runner *runner, const char *name)
{
	struct spelling spelling = { name };
	AUTO_WORDS tables = { 0 };

	words_add_tables(&tables, runner->session->database);
	if (spelling_choose(&spelling, tables.list.items, tables.list.count) < 0)
		return error_new("no such table: %s%s", name, spelling.advice);

	char *sql = sqlite3_mprintf("select name, type from pragma_table_info(%Q)", name);
	struct error *error = runner_list(runner, sql);

	sqlite3_free(sql);
	return error;
}

static struct error *describe_tables(struct runner *runner, const text_list *words)
{
	const struct table_schema *only = words->count > 1 ? schema_named(words->items[1]) : NULL;
	AUTO_BUFFER rows = { 0 };

	if (words->count > 1 && !only)
		return describe_users_table(runner, words->items[1]);
	for (const struct table_schema *const *table = schema_tables; *table; table++) {
		for (const struct column *column = (*table)->columns;
		     column->name && (!only || only == *table); column++) {
			AUTO_FREE char *full = must_format("%s.%s", (*table)->name, column->name);

			ADD_ROW(&rows, only ? column->name : full, column_type_shown(column->type),
				column->description);
		}
	}
	return list(runner, "name, type, meaning", &rows);
}

static struct error *list_queries(struct runner *runner, const text_list *words)
{
	AUTO_NAMED queries = named_all();
	AUTO_BUFFER rows = { 0 };

	(void)words;
	array_each(query, &queries.list) {
		struct query_description description = named_describe(&queries, query);

		ADD_ROW(&rows, query->name, description.meaning, description.parameters);
	}
	return list(runner, "name, meaning, parameters", &rows);
}

/* The first word is the query's name. */
static struct error *run_named(struct runner *runner, const char *const *words, size_t count)
{
	CLEANUP(script_free) struct script script = { 0 };

	for (size_t i = 1; i < count; i++)
		TRY(script_add_parameter(&script, words[i]));
	TRY(script_load_query(&script, *words));
	return runner_query(runner, &script);
}

static struct error *run_query(struct runner *runner, const text_list *words)
{
	return words->count > 1 ? run_named(runner, words->items + 1, words->count - 1)
				: error_new(".run needs a name; .queries lists them");
}

static struct error *set_format(struct runner *runner, const text_list *words)
{
	return error_wrap(format_parse(words->count > 1 ? words->items[1] : "", &runner->format),
			  ".format");
}

static struct error *refresh(struct runner *runner, const text_list *words)
{
	(void)words;
	return runner_refresh(runner);
}

static struct error *quit(struct runner *runner, const text_list *words)
{
	(void)words;
	runner->has_quit = true;
	return NULL;
}

static struct error *help(struct runner *runner, const text_list *words);

static const struct command commands[] = {
	{ "tables", "", "List the tables.", 0, list_tables },
	{ "schema", " [TABLE]", "Give each column's type and meaning.", 1, describe_tables },
	{ "queries", "", "List the named queries and their parameters.", 0, list_queries },
	{ "run", " NAME [KEY=VALUE...]", "Run a named query. So does .NAME, as in .summary.",
	  SIZE_MAX, run_query },
	{ "format", " table|csv|json", "Choose how results are printed.", 1, set_format },
	{ "refresh", "", "Capture the target again, and reread the files.", 0, refresh },
	{ "help", "", "Show this.", 0, help },
	{ "quit", "", "Leave; so does Ctrl-D.", 0, quit },
	{ "exit", "", NULL, 0, quit },
};

static struct error *help(struct runner *runner, const text_list *words)
{
	AUTO_BUFFER rows = { 0 };

	(void)words;
	for (size_t i = 0; i < COUNT_OF(commands); i++) {
		AUTO_FREE char *usage =
			must_format(".%s%s", commands[i].name, commands[i].arguments);

		if (commands[i].meaning)
			ADD_ROW(&rows, usage, commands[i].meaning);
	}
	ADD_ROW(&rows, "SQL;", "Run it. It may take several lines.");
	ADD_ROW(&rows, "Tab", "Complete a name.");
	ADD_ROW(&rows, "Ctrl-C", "Cancel the query, or what you have typed.");
	return list(runner, "type, effect", &rows);
}

/* Quotes keep blanks in a word. A semicolon at the end is a habit, and is dropped. */
static void split(const char *line, struct words *out)
{
	const char *end = line + strlen(line);

	while (end > line && strchr(BLANKS ";", end[-1]))
		end--;
	while ((line += strspn(line, BLANKS)) < end) {
		struct buffer word = { 0 };

		for (char quote = 0; line < end && (quote || !strchr(BLANKS, *line)); line++) {
			if (quote ? *line == quote : *line == '"' || *line == '\'')
				quote = (char)(quote ? 0 : *line);
			else
				buffer_add(&word, line, 1);
		}
		array_add(&out->list, arena_adopt(&out->arena, buffer_text(&word)));
	}
}

static void add_query_names(struct words *out)
{
	AUTO_NAMED queries = named_all();

	array_each(query, &queries.list)
		words_add(out, query->name);
}

static void add_command_names(struct words *out)
{
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		words_add(out, commands[i].name);
	add_query_names(out);
}

struct error *command_run(struct runner *runner, const char *line)
{
	AUTO_WORDS words = { 0 }, names = { 0 };

	split(line, &words);

	struct spelling spelling = { words.list.count ? words.list.items[0] : "" };

	add_command_names(&names);

	int index = spelling_choose(&spelling, names.list.items, names.list.count);

	if (index < 0)
		return error_new("there is no command .%s%s", spelling.typed,
				 *spelling.advice ? spelling.advice : "; .help lists them");
	if ((size_t)index >= COUNT_OF(commands))
		return run_named(runner, words.list.items, words.list.count);
	if (words.list.count - 1 > commands[index].most)
		return error_new("that is too much for .%s%s", commands[index].name,
				 commands[index].arguments);
	return commands[index].run(runner, &words.list);
}

static void add_parameter_names(const char *query, struct words *out)
{
	CLEANUP(script_free) struct script script = { 0 };
	AUTO_WORDS parameters = { 0 };

	error_free(script_load_query(&script, query));
	words_add_parameters(&parameters, script.sql ?: "");
	array_each(name, &parameters.list)
		words_add(out, arena_format(&parameters.arena, "%s=", *name));
}

void command_complete(struct runner *runner, const char *before, struct words *out)
{
	AUTO_WORDS words = { 0 };

	split(before, &words);

	const char *command = words.list.count ? words.list.items[0] : NULL;

	if (!command)
		add_command_names(out);
	else if (text_equal(command, "schema"))
		words_add_tables(out, runner->session->database);
	else if (text_equal(command, "format"))
		for (enum format format = FORMAT_TABLE; format < FORMATS; format++)
			words_add(out, format_names[format]);
	else if (!text_equal(command, "run"))
		add_parameter_names(command, out);
	else if (words.list.count > 1)
		add_parameter_names(words.list.items[1], out);
	else
		add_query_names(out);
}
