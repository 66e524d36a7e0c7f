#include "analyze/session.h"

#include "analyze/functions.h"
#include "analyze/inputs.h"
#include "analyze/problems.h"
#include "analyze/saved/reading.h"
#include "analyze/table.h"
#include "analyze/views.h"
#include "capture/openmp/ompd.h"

struct error *session_register(struct session *session, sqlite3 *database, const char *asked)
{
	session->database = database;
	if (tables_register(database, &session->world) || views_register(database, asked) ||
	    functions_register(database, &session->world))
		return error_new("cannot start SQLite: %s", sqlite3_errmsg(database));
	return NULL;
}

static struct error *gather(struct inputs *inputs, struct world *world, struct sql_needs needs)
{
	const struct options *options = inputs->options;

	TRY(inputs_add_paths(inputs));
	array_each(pid, &options->pids)
		TRY(inputs_add_live(inputs, *pid, needs));
	if (job_is_named(&options->job))
		TRY(inputs_add_job(inputs, needs));
	if (options->epiphany.chip && !options->pids.count)
		TRY(inputs_add_live(inputs, 0, needs));
	return inputs_finish(inputs, world);
}

struct error *session_open(struct session *session, const char *asked)
{
	const struct options *options = session->options;
	struct world *world = &session->world;
	struct sql_needs needs = sql_needs(asked);
	struct inputs inputs = { options };

	world->catalog.paths = options->paths;
	world->detail = options->detail;
	world->unfolded = options->unfold;
	if (options->ompd_library) {
		TRY(error_wrap(ompd_open(options->ompd_library, &world->ompd), "--ompd-library"));
		needs.memory |= needs.openmp; /* only the library knows what it will read */
	}

	struct error *error = gather(&inputs, world, needs);

	session->unreadable = inputs.unreadable;
	return error;
}

bool session_has_inputs(const struct session *session)
{
	return session->world.inputs.count || session->world.saved.count;
}

struct error *session_report(struct session *session)
{
	problems_report(&session->world);
	saved_report_missing(&session->world);
	return saved_damage(&session->world);
}
