#include "analyze/saved/writing.h"

#include "analyze/saved/format.h"
#include "analyze/saved/reading.h"
#include "capture/linux/process.h"
#include "capture/naming.h"
#include "capture/output.h"
#include "lib/base/clock.h"
#include "lib/base/spelling.h"
#include "lib/base/text.h"
#include "lib/base/version.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_chosen(const struct table_choice *choice, const struct table_schema *table)
{
	array_each(chosen, &choice->tables)
		if (*chosen == table)
			return true;
	return false;
}

static void choose(struct table_choice *choice, const struct table_schema *table)
{
	if (!is_chosen(choice, table))
		array_add(&choice->tables, table);
}

static struct error *choose_named(struct table_choice *choice, const char *name)
{
	bool all = !strcasecmp(name, "all"), usual = !strcasecmp(name, "default"), found = false;
	struct spelling spelling = { name };

	spelling_offer(&spelling, "all");
	spelling_offer(&spelling, "default");
	for (const struct table_schema *const *table = schema_tables; *table; table++) {
		spelling_offer(&spelling, (*table)->name);
		if (all || (usual && !schema_is_huge(*table)) ||
		    !strcasecmp(name, (*table)->name)) {
			choose(choice, *table);
			found = true;
		}
	}
	return found ? NULL
		     : error_new("--tables: there is no table '%s'%s", name,
				 *spelling.advice ? spelling.advice
						  : "; panalyze --schema lists them");
}

struct error *table_choice_add(struct table_choice *choice, const char *list)
{
	AUTO_FREE char *names = must_copy(list);
	char *rest;

	choice->by_name = true;
	for (const char *name = strtok_r(names, ", ", &rest); name;
	     name = strtok_r(NULL, ", ", &rest))
		TRY(choose_named(choice, name));
	return choice->tables.count ? NULL : error_new("--tables needs a list of tables");
}

void table_choice_complete(struct table_choice *choice)
{
	if (!choice->by_name)
		error_free(choose_named(choice, "default"));
	if (is_chosen(choice, &stack_members_schema) || is_chosen(choice, &call_tree_schema))
		choose(choice, &stacks_schema);
	if (is_chosen(choice, &stacks_schema))
		choose(choice, &call_tree_schema);
	choose(choice, &snapshots_schema);
	choose(choice, &problems_schema);
}

/* The pattern's % sequences speak of this run. */
static struct error *expand(const char *pattern, char **ret)
{
	struct snapshot *run = snapshot_create();

	machine_read(run);
	run->pid = known((uint64_t)getpid());
	snapshot_host(run)->taken_at = known(clock_nanoseconds(CLOCK_REALTIME));

	struct error *error = output_name(pattern, run, ret);

	snapshot_destroy(run);
	return error;
}

struct error *saved_check_destination(const char *pattern)
{
	AUTO_FREE char *path = NULL;

	struct stat status;

	TRY(expand(pattern, &path));
	if (text_equal(path, "-"))
		return error_new("--db needs the name of a file");
	if (stat(path, &status) || (S_ISREG(status.st_mode) && !status.st_size) ||
	    saved_kind_at(path) == OUR_DATABASE)
		return NULL;
	return error_new("--db will not replace %s, which is not a saved database", path);
}

static struct error *execute(sqlite3 *database, const char *format, ...) PRINTF_LIKE(2);

static struct error *execute(sqlite3 *database, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *sql = must_vformat(format, arguments);
	va_end(arguments);
	return sqlite3_exec(database, sql, NULL, NULL, NULL)
		       ? error_new("%s", sqlite3_errmsg(database))
		       : NULL;
}

static const struct saved *input_without(const struct world *world, const char *table)
{
	array_each(saved, &world->saved)
		if (!saved_has_table(*saved, table))
			return *saved;
	return NULL;
}

/* A table with only some inputs' rows would later pass for a whole one. */
static struct error *write_table(sqlite3 *database, const struct world *world, bool by_name,
				 const struct table_schema *table)
{
	const struct saved *lacking = input_without(world, table->name);
	AUTO_FREE char *declaration = schema_declaration(table, "saved", true);

	if (lacking && by_name && table != &findings_schema)
		return error_new("%s was saved without %s", lacking->path, table->name);
	if (lacking && !by_name)
		return NULL;
	return execute(database, "%s; insert into saved.%s select * from main.%s", declaration,
		       table->name, table->name);
}

static struct error *write_pointers(sqlite3 *database, const struct map *pointers)
{
	sqlite3_stmt *insert;

	TRY(execute(database, "create table saved." SAVED_POINTERS "(value)"));

	bool failed = sqlite3_prepare_v2(
		database, "insert into saved." SAVED_POINTERS " values (?)", -1, &insert, NULL);

	for (size_t i = 0; !failed && i < pointers->capacity; i++)
		if (pointers->slots[i].value)
			failed = sqlite3_bind_int64(insert, 1, (int64_t)pointers->slots[i].key) ||
				 sqlite3_step(insert) != SQLITE_DONE || sqlite3_reset(insert);
	sqlite3_finalize(insert);
	return failed ? error_new("%s", sqlite3_errmsg(database)) : NULL;
}

static struct error *write_tables(sqlite3 *database, struct world *world,
				  const struct table_choice *choice)
{
	TRY(execute(database,
		    "pragma saved.journal_mode = off; pragma saved.synchronous = off;"
		    "pragma saved.application_id = %d; pragma saved.user_version = %d; begin;"
		    "create table saved." SAVED_ABOUT "(" SAVED_ABOUT_COLUMNS ");"
		    "insert into saved." SAVED_ABOUT " values (%" PRId64 ", %" PRId64 ", %" PRId64
		    ", %" PRId64 ", '%s', %d, 'panalyze " VERSION "')",
		    SAVED_APPLICATION_ID, SAVED_VERSION, world->counts[ID_SNAPSHOT],
		    world->counts[ID_DEVICE], world->counts[ID_THREAD], world->counts[ID_KERNEL],
		    detail_names[world->detail], world->unfolded));
	/* The work on the others may turn problems up. */
	array_each(table, &choice->tables)
		if (*table != &problems_schema)
			TRY(write_table(database, world, choice->by_name, *table));
	TRY(write_table(database, world, choice->by_name, &problems_schema));
	if (world->pointers.count)
		TRY(write_pointers(database, &world->pointers));
	return saved_damage(world) ?: execute(database, "commit; detach saved");
}

static struct error *attach(sqlite3 *database, const char *path)
{
	/* A name that starts with file: would be a URI. */
	char *sql = sqlite3_mprintf("attach '%s%q' as saved", *path == '/' ? "" : "./", path);
	struct error *error = execute(database, "%s", sql);

	sqlite3_free(sql);
	return error;
}

struct error *saved_write(sqlite3 *database, struct world *world, const struct table_choice *choice,
			  const char *pattern)
{
	AUTO_FREE char *path = NULL;
	struct output output;

	TRY(expand(pattern, &path));

	struct error *error = output_open_named(path, &output);

	error = error
			?: error_wrap(attach(database, output.partial)
					      ?: write_tables(database, world, choice),
				      "cannot write %s", path);
	error = error ?: output_publish(&output, path);
	output_close(&output);
	return error;
}
