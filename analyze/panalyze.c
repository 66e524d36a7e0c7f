#include "analyze/dot.h"
#include "analyze/extract.h"
#include "analyze/functions.h"
#include "analyze/inputs.h"
#include "analyze/options.h"
#include "analyze/problems.h"
#include "analyze/saved/reading.h"
#include "analyze/table.h"
#include "analyze/views.h"
#include "capture/openmp/ompd.h"
#include "lib/base/usage.h"

struct run {
	struct options options;
	struct script script;
	struct buffer asked; /* its SQL, and the names of the tables that files are written from */
	struct world world;
	sqlite3 *database;
	struct inputs inputs;
};

static struct error *load_script(struct run *run)
{
	const struct options *options = &run->options;

	if (!options_have_query(options))
		return NULL;
	if (options->sql_file)
		return script_load_file(&run->script, options->sql_file);
	if (options->sql) {
		run->script.sql = must_copy(options->sql);
		return NULL;
	}
	if (error_report(script_load_named(&run->script, options->named_query ?: "summary")))
		usage_hint();
	return NULL;
}

static void note_asked(struct run *run)
{
	buffer_format(&run->asked, "%s %s", run->script.sql ?: "",
		      run->options.dot ? call_tree_schema.name : "");
	array_each(table, &run->options.tables.tables)
		buffer_format(&run->asked, " * %s", (*table)->name);
}

static struct error *open_database(struct run *run)
{
	sqlite3_config(SQLITE_CONFIG_MULTITHREAD);
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
	if (sqlite3_open(":memory:", &run->database) ||
	    tables_register(run->database, &run->world) ||
	    views_register(run->database, buffer_text(&run->asked)) ||
	    functions_register(run->database, &run->world))
		return error_new("cannot start SQLite: %s", sqlite3_errmsg(run->database));
	return NULL;
}

static struct error *open_inputs(struct run *run)
{
	struct sql_needs needs = sql_needs(buffer_text(&run->asked));

	run->inputs.options = &run->options;
	run->world.detail = run->options.detail;
	run->world.unfolded = run->options.unfold;
	if (run->options.ompd_library) {
		TRY(error_wrap(ompd_open(run->options.ompd_library, &run->world.ompd),
			       "--ompd-library"));
		needs.memory |= needs.openmp; /* only the library knows what it will read */
	}
	TRY(inputs_add_paths(&run->inputs));
	array_each(pid, &run->options.pids)
		TRY(inputs_add_live(&run->inputs, *pid, needs));
	if (job_is_named(&run->options.job))
		TRY(inputs_add_job(&run->inputs, needs));
	if (run->options.epiphany.chip && !run->options.pids.count)
		TRY(inputs_add_live(&run->inputs, 0, needs));
	return inputs_finish(&run->inputs, &run->world);
}

static struct error *query(struct run *run)
{
	const struct options *options = &run->options;
	struct printer printer = { options->format, run->script.built_in && !options->named_query,
				   &run->world };
	struct error *error = script_run(&run->script, run->database, &printer);

	error_keep_first(&error, printer_finish(&printer, !error));
	return error;
}

static struct error *write_files(struct run *run)
{
	const struct options *options = &run->options;
	struct world *world = &run->world;

	if (options->extract_to && (world->inputs.count != 1 || world->saved.count))
		return error_new("--extract takes one core file, with or without its CUDA dump");
	if (options->extract_to)
		TRY(extract(world, world->inputs.items[0], options->extract_to));
	if (options->database)
		TRY(saved_write(run->database, world, &options->tables, options->database));
	return options->dot ? dot_write(world, options->dot) : NULL;
}

static struct error *perform(struct run *run)
{
	TRY(load_script(run));
	note_asked(run);
	TRY(open_database(run));
	if (run->script.sql)
		TRY(script_check(&run->script, run->database));
	TRY(open_inputs(run));
	if (!run->world.inputs.count && !run->world.saved.count)
		return NULL;
	TRY(write_files(run));
	return run->script.sql ? query(run) : NULL;
}

int main(int argc, char **argv)
{
	static struct run
		run; /* never freed: with large inputs, that takes longer than the query */

	program_init();
	run.options = options_parse(argc, argv, &run.world.catalog.paths, &run.script);

	struct error *error = perform(&run);

	problems_report(&run.world);
	saved_report_missing(&run.world);
	error_keep_first(&error, saved_damage(&run.world));
	return error_report(error) || run.inputs.unreadable ? EXIT_FAILURE : EXIT_SUCCESS;
}
