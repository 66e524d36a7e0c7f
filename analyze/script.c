#include "analyze/script.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* The build lists these from the queries folder. */
static const struct named_query {
	const char *name, *sql;
} named_queries[] = {
#include "queries.inc"
};

struct error *script_load_named(struct script *script, const char *name)
{
	AUTO_BUFFER names = { 0 };

	for (size_t i = 0; i < COUNT_OF(named_queries); i++) {
		if (!strcasecmp(named_queries[i].name, name)) {
			script->sql = must_copy(named_queries[i].sql);
			script->built_in = true;
			return NULL;
		}
		buffer_format(&names, "%s%s", i ? ", " : "", named_queries[i].name);
	}
	return error_new("there is no query named '%s'; there are: %s", name, buffer_text(&names));
}

/* Each starts with a line that says what it answers. */
void script_list_named(FILE *out)
{
	for (size_t i = 0; i < COUNT_OF(named_queries); i++) {
		const char *comment = named_queries[i].sql + strlen("-- ");

		fprintf(out, "  %-16s %.*s\n", named_queries[i].name, (int)strcspn(comment, "\n"),
			comment);
	}
}

struct error *script_load_file(struct script *script, const char *path)
{
	AUTO_CLOSE fd =
		text_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	struct buffer text = { 0 };
	struct error *error =
		fd < 0 || !file_read_rest(fd, &text) ? error_system("%s", path) : NULL;

	script->sql = buffer_text(&text);
	if (!error && strlen(script->sql) < text.size)
		return error_new(
			"%s holds NUL bytes, so it is UTF-16 or not text; save it as UTF-8", path);
	/* A comment runs to a line feed, so old Macintosh line ends would swallow the statement. */
	for (char *next = script->sql; (next = strchr(next, '\r')); next++)
		*next = next[1] == '\n' ? '\r' : '\n';
	return error;
}

static void bind_text(sqlite3_stmt *statement, int index, const char *text)
{
	bool is_hex = !strncasecmp(text, "0x", 2), numeric = *text && strchr("-0123456789", *text);
	char *end;

	errno = 0;

	int64_t integer = is_hex ? (int64_t)strtoull(text, &end, 16) : strtoll(text, &end, 10);

	if (numeric && !*end && !errno) {
		sqlite3_bind_int64(statement, index, integer);
		return;
	}

	double real = strtod(text, &end);

	if (numeric && !is_hex && !*end && strchr(text, '.'))
		sqlite3_bind_double(statement, index, real);
	else
		sqlite3_bind_text(statement, index, text, -1, SQLITE_STATIC);
}

static struct error *bind_parameters(const struct script *script, sqlite3_stmt *statement)
{
	for (int index = 1; index <= sqlite3_bind_parameter_count(statement); index++) {
		const char *marked = sqlite3_bind_parameter_name(statement, index);
		AUTO_FREE char *prefix = must_format("%s=", marked ? marked + 1 : "");
		bool bound = false;

		array_each(parameter, &script->parameters) {
			if (text_starts_with(*parameter, prefix)) {
				bind_text(statement, index, *parameter + strlen(prefix));
				bound = true;
			}
		}
		if (!bound && !script->built_in)
			return marked ? error_new("the SQL needs --param %sVALUE", prefix)
				      : error_new("name the SQL's parameters, as in :name");
	}
	return NULL;
}

static struct error *sql_error(sqlite3 *database)
{
	const char *message = sqlite3_errmsg(database);
	bool unknown = text_starts_with(message, "no such table") ||
		       text_starts_with(message, "no such column");

	return error_new("%s%s", message, unknown ? "; panalyze --schema lists them" : "");
}

static bool mentions(const char *sql, const char *parameter)
{
	for (const char *mark = ":@$"; *mark; mark++) {
		AUTO_FREE char *marked =
			must_format("%c%.*s", *mark, (int)strcspn(parameter, "="), parameter);

		if (strstr(sql, marked))
			return true;
	}
	return false;
}

struct error *script_check(const struct script *script, sqlite3 *database)
{
	sqlite3_stmt *statement = NULL;

	array_each(parameter, &script->parameters)
		if (!mentions(script->sql, *parameter))
			return error_new("the query has no use for --param %s", *parameter);
	for (const char *rest = script->sql; !statement && *rest;)
		if (sqlite3_prepare_v2(database, rest, -1, &statement, &rest))
			return sql_error(database);

	struct error *error = statement ? bind_parameters(script, statement)
					: error_new("the SQL holds no statement");

	sqlite3_finalize(statement);
	return error;
}

static struct error *run_statement(sqlite3 *database, sqlite3_stmt *statement,
				   struct printer *printer)
{
	int status;

	printer_begin(printer, statement);
	while ((status = sqlite3_step(statement)) == SQLITE_ROW && printer_row(printer, statement))
		continue;
	printer->skip_empty |= status != SQLITE_DONE;
	printer_end(printer);
	return status == SQLITE_DONE || status == SQLITE_ROW ? NULL : sql_error(database);
}

struct error *script_run(const struct script *script, sqlite3 *database, struct printer *printer)
{
	struct error *error = NULL;

	for (const char *rest = script->sql; *rest && !error && !printer->failure;) {
		sqlite3_stmt *statement;

		if (sqlite3_prepare_v2(database, rest, -1, &statement, &rest))
			return sql_error(database);
		if (statement)
			error = bind_parameters(script, statement)
					?: run_statement(database, statement, printer);
		sqlite3_finalize(statement);
	}
	return error;
}
