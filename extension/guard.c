/* Steps into the registering of tables and functions, so that each call from SQLite is a visit. */
#include "extension/host.h"

#include "analyze/saved/reading.h"
#include "extension/guest.h"

/* In place of a count of arguments: an aggregate has had its last row. */
#define FINISHING (-1)

struct guarded_module {
	struct guest *guest;
	const sqlite3_module *methods;
	void *data;
	void (*destroy)(void *data);
};

struct guarded_table {
	sqlite3_vtab base;
	struct guarded_module *module;
	sqlite3_vtab *inner;
};

struct guarded_scan {
	sqlite3_vtab_cursor base;
	struct guest *guest;
	const sqlite3_module *methods;
	sqlite3_vtab_cursor *inner;
};

typedef void row_function(sqlite3_context *sql, int count, sqlite3_value **arguments);

struct guarded_function {
	struct guest *guest;
	void *data;
	row_function *each_row;
	void (*finish)(sqlite3_context *sql);
	void (*destroy)(void *data);
};

static int connect_inner(sqlite3 *database, struct guarded_module *module, sqlite3_vtab **ret)
{
	struct guarded_table *table = NEW(struct guarded_table);
	int status =
		module->methods->xConnect(database, module->data, 0, NULL, &table->inner, NULL);

	table->module = module;
	if (status)
		free(table);
	else
		*ret = &table->base;
	return status;
}

static int connect_table(sqlite3 *database, void *data, int argc, const char *const *argv,
			 sqlite3_vtab **ret, char **message)
{
	struct guarded_module *module = data;
	struct visit visit;

	(void)argc, (void)argv, (void)message;
	return VISIT(&visit, module->guest, connect_inner(database, module, ret));
}

static int disconnect_table(sqlite3_vtab *base)
{
	struct guarded_table *table = (struct guarded_table *)base;

	table->module->methods->xDisconnect(table->inner);
	free(table);
	return SQLITE_OK;
}

static int choose_plan(sqlite3_vtab *base, sqlite3_index_info *plan)
{
	struct guarded_table *table = (struct guarded_table *)base;
	struct visit visit;

	return VISIT(&visit, table->module->guest,
		     table->module->methods->xBestIndex(table->inner, plan));
}

/* Takes the error over, and returns its status. */
static int fail_table(sqlite3_vtab *table, struct error *error)
{
	if (!error)
		return SQLITE_OK;
	sqlite3_free(table->zErrMsg);
	table->zErrMsg = sqlite3_mprintf("%s", error->message);
	error_free(error);
	return SQLITE_ERROR;
}

static int open_inner(struct guarded_table *table, sqlite3_vtab_cursor **ret)
{
	struct guarded_scan scan = { .guest = table->module->guest, table->module->methods };
	int status = fail_table(&table->base, guest_need_inputs(scan.guest))
			     ?: scan.methods->xOpen(table->inner, &scan.inner);

	if (status)
		return status;
	scan.inner->pVtab = table->inner;
	*ret = memcpy(NEW(struct guarded_scan), &scan, sizeof(scan));
	scan.guest->scans++;
	return SQLITE_OK;
}

static int open_scan(sqlite3_vtab *base, sqlite3_vtab_cursor **ret)
{
	struct guarded_table *table = (struct guarded_table *)base;
	struct visit visit;

	return VISIT(&visit, table->module->guest, open_inner(table, ret));
}

static int close_scan(sqlite3_vtab_cursor *cursor)
{
	struct guarded_scan *scan = (struct guarded_scan *)cursor;

	if (!scan->guest->exhausted)
		scan->methods->xClose(scan->inner);
	scan->guest->scans--;
	free(scan);
	return SQLITE_OK;
}

/* The rows of a damaged database must not pass for all that there are. */
static int check_end(struct guarded_scan *scan)
{
	return scan->methods->xEof(scan->inner)
		       ? fail_table(scan->base.pVtab, saved_damage(&scan->guest->session.world))
		       : SQLITE_OK;
}

static int start_scan(sqlite3_vtab_cursor *cursor, int plan, const char *order, int argc,
		      sqlite3_value **argv)
{
	struct guarded_scan *scan = (struct guarded_scan *)cursor;
	struct visit visit;

	return VISIT(&visit, scan->guest,
		     scan->methods->xFilter(scan->inner, plan, order, argc, argv)
			     ?: check_end(scan));
}

static int advance_scan(sqlite3_vtab_cursor *cursor)
{
	struct guarded_scan *scan = (struct guarded_scan *)cursor;
	struct visit visit;

	return VISIT(&visit, scan->guest, scan->methods->xNext(scan->inner) ?: check_end(scan));
}

static int scan_is_done(sqlite3_vtab_cursor *cursor)
{
	struct guarded_scan *scan = (struct guarded_scan *)cursor;

	return scan->methods->xEof(scan->inner);
}

static int read_column(sqlite3_vtab_cursor *cursor, sqlite3_context *sql, int column)
{
	struct guarded_scan *scan = (struct guarded_scan *)cursor;
	struct visit visit;

	return VISIT(&visit, scan->guest, scan->methods->xColumn(scan->inner, sql, column));
}

static int read_row_id(sqlite3_vtab_cursor *cursor, sqlite3_int64 *ret)
{
	struct guarded_scan *scan = (struct guarded_scan *)cursor;

	return scan->methods->xRowid(scan->inner, ret);
}

static const sqlite3_module guard = {
	.xCreate = connect_table,
	.xConnect = connect_table,
	.xDisconnect = disconnect_table,
	.xDestroy = disconnect_table,
	.xBestIndex = choose_plan,
	.xOpen = open_scan,
	.xClose = close_scan,
	.xFilter = start_scan,
	.xNext = advance_scan,
	.xEof = scan_is_done,
	.xColumn = read_column,
	.xRowid = read_row_id,
};

static void destroy_module(void *data)
{
	struct guarded_module *module = data;

	if (module->destroy && !module->guest->exhausted)
		module->destroy(module->data);
	guest_release(module->guest);
	free(module);
}

int sqlite3_create_module_v2(sqlite3 *database, const char *name, const sqlite3_module *methods,
			     void *data, void (*destroy)(void *data))
{
	struct guarded_module *module = NEW(struct guarded_module);

	*module = (struct guarded_module){ guest_hold(guest_visiting()), methods, data, destroy };
	return host->create_module_v2(database, name, &guard, module, destroy_module);
}

static int call_inner(const struct guarded_function *function, sqlite3_context *sql, int count,
		      sqlite3_value **arguments)
{
	if (count == FINISHING)
		function->finish(sql);
	else
		function->each_row(sql, count, arguments);
	return SQLITE_OK;
}

static void call_function(sqlite3_context *sql, int count, sqlite3_value **arguments)
{
	const struct guarded_function *function = host->user_data(sql);
	struct visit visit;
	int status = VISIT(&visit, function->guest, call_inner(function, sql, count, arguments));

	if (status == SQLITE_NOMEM)
		sqlite3_result_error_nomem(sql);
	else if (status)
		sqlite3_result_error(sql, function->guest->refusal, -1);
}

static void finish_function(sqlite3_context *sql)
{
	call_function(sql, FINISHING, NULL);
}

static void destroy_function(void *data)
{
	struct guarded_function *function = data;

	if (function->destroy && !function->guest->exhausted)
		function->destroy(function->data);
	guest_release(function->guest);
	free(function);
}

int sqlite3_create_function_v2(sqlite3 *database, const char *name, int count, int flags,
			       void *data, row_function *scalar, row_function *step,
			       void (*finish)(sqlite3_context *sql), void (*destroy)(void *data))
{
	struct guarded_function *function = NEW(struct guarded_function);

	*function = (struct guarded_function){ guest_hold(guest_visiting()), data, scalar ?: step,
					       finish, destroy };
	/* Most open files or read the target's memory: no trigger or view of the user's file may.
	 */
	if (database == function->guest->session.database)
		flags |= SQLITE_DIRECTONLY;
	return host->create_function_v2(database, name, count, flags, function,
					scalar ? call_function : NULL, step ? call_function : NULL,
					finish ? finish_function : NULL, destroy_function);
}

int sqlite3_create_function(sqlite3 *database, const char *name, int count, int flags, void *data,
			    row_function *scalar, row_function *step,
			    void (*finish)(sqlite3_context *sql))
{
	return sqlite3_create_function_v2(database, name, count, flags, data, scalar, step, finish,
					  NULL);
}

void *sqlite3_user_data(sqlite3_context *sql)
{
	return ((struct guarded_function *)host->user_data(sql))->data;
}
