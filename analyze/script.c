#include "analyze/script.h"

#include "analyze/named.h"
#include "analyze/vocabulary.h"
#include "lib/base/cancel.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"

#include <errno.h>
#include <string.h>

static struct error *load(struct script *script, const struct named_queries *queries,
			  const char *name)
{
	const struct named_query *query = named_find(queries, name);
	struct spelling spelling = { name };

	if (query) {
		script->is_named = true;
		script->is_summary = !query->path && text_equal(query->name, "summary");
		return named_read(query, &script->sql);
	}
	array_each(other, &queries->list)
		spelling_offer(&spelling, other->name);
	return error_new("there is no query named '%s'%s", name,
			 *spelling.advice ? spelling.advice : "; panalyze --help lists them");
}

struct error *script_load_named(struct script *script, const char *name)
{
	AUTO_NAMED queries = { 0 };

	named_add_built_in(&queries);
	return load(script, &queries, name);
}

struct error *script_load_query(struct script *script, const char *name)
{
	AUTO_NAMED queries = named_all();

	return load(script, &queries, name);
}

struct error *script_add_parameter(struct script *script, const char *setting)
{
	if (*setting == '=' || !strchr(setting, '='))
		return error_new("a parameter is NAME=VALUE, not '%s'", setting);
	array_add(&script->parameters, setting);
	return NULL;
}

void script_free(struct script *script)
{
	free(script->sql);
	array_free(&script->parameters);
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
		if (!bound && !script->is_named)
			return marked ? error_new("the SQL needs --param %sVALUE", prefix)
				      : error_new("name the SQL's parameters, as in :name");
	}
	return NULL;
}

static struct error *check_parameters(const struct script *script)
{
	AUTO_WORDS taken = { 0 };

	words_add_parameters(&taken, script->sql);
	array_each(setting, &script->parameters) {
		struct spelling spelling = { arena_copy(&taken.arena, *setting,
							strcspn(*setting, "=")) };
		bool is_taken = false;

		array_each(name, &taken.list) {
			is_taken |= text_equal(*name, spelling.typed);
			spelling_offer(&spelling, *name);
		}
		if (!is_taken)
			return error_new("the query has no use for --param %s%s", *setting,
					 spelling.advice);
	}
	return NULL;
}

struct error *script_check(const struct script *script, sqlite3 *database)
{
	sqlite3_stmt *statement = NULL;

	if (script->parameters.count)
		TRY(check_parameters(script));
	for (const char *rest = script->sql; !statement && *rest;)
		if (sqlite3_prepare_v2(database, rest, -1, &statement, &rest))
			return sql_error(database, script->sql);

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
	printer_end(printer, status == SQLITE_DONE);
	return status == SQLITE_DONE || status == SQLITE_ROW ? NULL : sql_error(database, "");
}

static struct error *run(const struct script *script, sqlite3 *database, struct printer *printer)
{
	struct error *error = NULL;

	for (const char *rest = script->sql;
	     *rest && !error && !printer->failure && !work_cancelled;) {
		sqlite3_stmt *statement;

		if (sqlite3_prepare_v2(database, rest, -1, &statement, &rest))
			return sql_error(database, script->sql);
		if (statement)
			error = bind_parameters(script, statement)
					?: run_statement(database, statement, printer);
		sqlite3_finalize(statement);
	}
	return error;
}

struct error *script_print(const struct script *script, sqlite3 *database, struct printer *printer)
{
	struct error *error = run(script, database, printer);

	error_keep_first(&error, printer_finish(printer, !error && !work_cancelled));
	return error;
}
