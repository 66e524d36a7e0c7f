#include "analyze/dot.h"
#include "analyze/extract.h"
#include "analyze/named.h"
#include "analyze/session.h"
#include "analyze/shell/shell.h"
#include "analyze/shell/watch.h"
#include "lib/base/usage.h"

struct run {
	struct options options;
	struct script script;
	struct buffer asked; /* its SQL, and the names of the tables that files are written from */
	struct session session;
};

static struct error *load_script(struct run *run)
{
	const struct options *options = &run->options;

	if (!options_have_query(options))
		return NULL;
	if (options->sql_file)
		return sql_read_file(options->sql_file, &run->script.sql);
	if (options->sql) {
		run->script.sql = must_copy(options->sql);
		return NULL;
	}
	if (!options->named_query)
		return script_load_named(&run->script, "summary");
	if (error_report(script_load_query(&run->script, options->named_query)))
		usage_hint();
	return NULL;
}

static void note_asked(struct run *run)
{
	buffer_format(&run->asked, "%s %s %s", run->script.sql ?: "",
		      report_tables(&run->options.report),
		      run->options.dot ? call_tree_schema.name : "");
	array_each(table, &run->options.tables.tables)
		buffer_format(&run->asked, " * %s", (*table)->name);
}

static struct error *open_database(struct run *run)
{
	sqlite3 *database;

	sqlite3_config(SQLITE_CONFIG_MULTITHREAD);
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
	if (sqlite3_open(":memory:", &database))
		return error_new("cannot start SQLite: %s", sqlite3_errmsg(database));
	return session_register(&run->session, database,
				run->options.interactive ? NULL : buffer_text(&run->asked));
}

static struct error *query(struct run *run)
{
	struct printer printer = session_printer(&run->session, &run->script);

	return script_print(&run->script, run->session.database, &printer);
}

static struct error *write_files(struct run *run)
{
	const struct options *options = &run->options;
	struct world *world = &run->session.world;

	if (options->extract_to && (world->inputs.count != 1 || world->saved.count))
		return error_new("--extract takes one core file, with or without its CUDA dump");
	if (options->extract_to)
		TRY(extract(world, world->inputs.items[0], options->extract_to));
	if (options->database)
		TRY(saved_write(run->session.database, world, &options->tables, options->database));
	if (options->report.path)
		TRY(report_write(&options->report, run->session.database, world,
				 run->session.unreadable));
	return options->dot ? dot_write(world, options->dot) : NULL;
}

static struct error *answer_once(struct run *run)
{
	TRY(session_open(&run->session, buffer_text(&run->asked)));
	if (!session_has_inputs(&run->session))
		return NULL;
	TRY(write_files(run));
	return run->script.sql ? query(run) : NULL;
}

static struct error *perform(struct run *run)
{
	TRY(load_script(run));
	note_asked(run);
	TRY(open_database(run));
	if (run->options.interactive)
		return shell_run(&run->session);
	if (run->script.sql)
		TRY(script_check(&run->script, run->session.database));
	if (run->options.watch)
		return watch_run(&run->session, &run->script, buffer_text(&run->asked));

	struct error *error = answer_once(run);

	error_keep_first(&error, session_report(&run->session));
	return error;
}

int main(int argc, char **argv)
{
	static struct run
		run; /* never freed: with large inputs, that takes longer than the query */

	program_init();
	run.options = options_parse(argc, argv, &run.script);
	run.session.options = &run.options;
	return error_report(perform(&run)) || run.session.unreadable ? EXIT_FAILURE : EXIT_SUCCESS;
}
