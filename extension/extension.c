/* panalyze's tables and functions, for any program that can load an SQLite extension. */
#include "extension/host.h"

#include "analyze/views.h"
#include "extension/arguments.h"
#include "extension/guest.h"
#include "lib/base/text.h"

#define EXPORTED __attribute__((visibility("default")))

EXPORTED int sqlite3_panalyze_init(sqlite3 *database, char **message,
				   const sqlite3_api_routines *api);

/* Takes the error over. */
static void answer(sqlite3_context *sql, struct cell result, struct error *error)
{
	if (error)
		sqlite3_result_error(sql, error->message, -1);
	else
		cell_result(sql, result);
	error_free(error);
}

static int stop_at_row(void *data, int count, char **values, char **names)
{
	(void)data, (void)count, (void)values, (void)names;
	return 1;
}

static struct error *declare_table(sqlite3 *database, const char *name)
{
	bool is_view = view_exists(name);
	AUTO_FREE char *taken = must_format("select 1 from temp.sqlite_schema where lower(name) = "
					    "'%s' and sql not like 'create %s %%'",
					    name, is_view ? "view" : "virtual table");
	AUTO_FREE char *create =
		must_format("create virtual table if not exists temp.%s using %s", name, name);

	if (sqlite3_exec(database, taken, stop_at_row, NULL, NULL) == SQLITE_ABORT)
		return error_new("temp.%s has the name of one of panalyze's tables; drop it", name);
	return is_view || !sqlite3_exec(database, create, NULL, NULL, NULL)
		       ? NULL
		       : error_new("%s", sqlite3_errmsg(database));
}

/*
 * A table needs no declaring, but would then yield to one of the user's by the same name, and
 * our views would read that. Those in `temp` come first.
 */
static struct error *declare_tables(sqlite3 *database)
{
	for (const struct table_schema *const *table = schema_tables; *table; table++)
		TRY(declare_table(database, (*table)->name));
	return views_register(database, NULL, "temp") ? error_new("%s", sqlite3_errmsg(database))
						      : NULL;
}

static struct error *open_inputs(struct guest *guest, int count, sqlite3_value **arguments)
{
	if (guest->scans)
		return error_new("a query is still reading the inputs; finish it first");
	guest_close_inputs(guest);
	TRY(arguments_to_options(count, arguments, &guest->options, &guest->arguments));

	struct error *error = session_open(&guest->session, NULL);

	if (!error && session_has_inputs(&guest->session))
		error = declare_tables(guest->session.database);
	if (error)
		guest_close_inputs(guest);
	else if (guest->session.unreadable)
		error = error_new(
			"%.*s%s", (int)guest->notices.size - 1, buffer_text(&guest->notices),
			session_has_inputs(&guest->session) ? "\nthe other inputs are open" : "");
	return error;
}

static void panalyze_open(sqlite3_context *sql, int count, sqlite3_value **arguments)
{
	struct guest *guest = guest_visiting();
	struct error *error = open_inputs(guest, count, arguments);

	answer(sql, cell_integer(guest->session.world.counts[ID_SNAPSHOT]), error);
}

/* On a connection of our own, since a named query may create tables. */
static struct error *run_aside(struct guest *guest, const struct script *script,
			       struct printer *printer)
{
	struct error *error = NULL;
	sqlite3 *side = NULL;

	if (sqlite3_open(":memory:", &side) || session_serve(&guest->session, side, script->sql))
		error = error_new("cannot start SQLite: %s", sqlite3_errmsg(side));
	error = error ?: script_check(script, side) ?: script_print(script, side, printer);
	sqlite3_close(side);
	return error;
}

static void panalyze_query(sqlite3_context *sql, int count, sqlite3_value **arguments)
{
	struct guest *guest = guest_visiting();
	struct script script = { 0 };
	AUTO_BUFFER text = { 0 };
	struct printer printer = { .world = &guest->session.world, .into = &text };
	struct error *error = guest_need_inputs(guest)
		?: arguments_to_query(count, arguments, &script, &printer)
		?: run_aside(guest, &script, &printer);

	answer(sql, cell_text(buffer_text(&text)), error);
	script_free(&script);
}

static void panalyze_notices(sqlite3_context *sql, int count, sqlite3_value **arguments)
{
	struct guest *guest = guest_visiting();
	size_t from_opening = guest->notices.size;

	(void)count, (void)arguments;
	error_report(session_report(&guest->session));
	answer(sql, cell_text(guest->notices.size ? buffer_text(&guest->notices) : NULL), NULL);
	guest->notices.size = from_opening;
}

static int register_all(sqlite3 *database, struct guest *guest)
{
	static const struct {
		const char *name;
		int count;
		void (*call)(sqlite3_context *sql, int count, sqlite3_value **arguments);
	} own[] = { { "panalyze_open", -1, panalyze_open },
		    { "panalyze_query", -1, panalyze_query },
		    { "panalyze_notices", 0, panalyze_notices } };

	guest->session = (struct session){ &guest->options, database };

	int status = session_serve(&guest->session, database, "");

	for (size_t i = 0; !status && i < COUNT_OF(own); i++)
		status = sqlite3_create_function(database, own[i].name, own[i].count, SQLITE_UTF8,
						 NULL, own[i].call, NULL, NULL);
	return status;
}

static bool is_loaded(sqlite3 *database)
{
	sqlite3_stmt *probe = NULL;
	int status = sqlite3_prepare_v2(database, "select panalyze_notices()", -1, &probe, NULL);

	sqlite3_finalize(probe);
	return status == SQLITE_OK;
}

int sqlite3_panalyze_init(sqlite3 *database, char **message, const sqlite3_api_routines *api)
{
	if ((*message = host_adopt(api)))
		return SQLITE_ERROR;
	if (is_loaded(database))
		return SQLITE_OK;

	struct guest *guest = guest_create();
	struct visit visit;

	if (!guest)
		return SQLITE_NOMEM;

	int status = VISIT(&visit, guest, register_all(database, guest));

	if (status)
		*message = sqlite3_mprintf("%s", sqlite3_errmsg(database));
	guest_release(guest);
	return status;
}
