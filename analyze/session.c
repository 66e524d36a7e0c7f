#include "analyze/session.h"

#include "analyze/functions.h"
#include "analyze/inputs.h"
#include "analyze/problems.h"
#include "analyze/saved/reading.h"
#include "analyze/table.h"
#include "analyze/views.h"
#include "capture/openmp/ompd.h"
#include "lib/base/cancel.h"

/* Doing so again drops all that they hold of the world. */
static bool serve(struct session *session)
{
	return !tables_register(session->database, &session->world) &&
	       !functions_register(session->database, &session->world);
}

static struct error *setup_error(const struct session *session)
{
	return error_new("cannot start SQLite: %s", sqlite3_errmsg(session->database));
}

struct error *session_register(struct session *session, sqlite3 *database, const char *asked)
{
	session->database = database;
	return serve(session) && !views_register(database, asked) ? NULL : setup_error(session);
}

static struct error *gather(struct inputs *inputs, struct sql_needs needs)
{
	const struct options *options = inputs->options;

	TRY(inputs_add_paths(inputs));
	array_each(pid, &options->pids)
		TRY(inputs_add_live(inputs, *pid, needs));
	if (job_is_named(&options->job))
		TRY(inputs_add_job(inputs, needs));
	if (options->epiphany.chip && !options->pids.count)
		TRY(inputs_add_live(inputs, 0, needs));
	return work_cancelled ? error_new("interrupted") : NULL;
}

struct error *session_open(struct session *session, const char *asked)
{
	const struct options *options = session->options;
	struct world *world = &session->world;
	struct sql_needs needs = sql_needs(asked);
	CLEANUP(inputs_free) struct inputs inputs = { options };

	if (options->ompd_library && !world->ompd)
		TRY(error_wrap(ompd_open(options->ompd_library, &world->ompd), "--ompd-library"));
	needs.memory |= world->ompd && needs.openmp; /* only the library knows what it will read */
	TRY(gather(&inputs, needs));
	if (session_has_inputs(session) && !serve(session))
		return setup_error(session);
	world_empty(world);
	world->catalog.paths = options->paths;
	world->detail = options->detail;
	world->unfolded = options->unfold;

	struct error *error = inputs_finish(&inputs, world);

	session->unreadable = inputs.unreadable;
	return error;
}

struct error *session_forget(struct session *session)
{
	if (!serve(session))
		return setup_error(session);
	world_forget(&session->world);
	return NULL;
}

void session_close(struct session *session)
{
	world_empty(&session->world);
	session->world.catalog.paths = (struct search_paths){ 0 }; /* the options own them */
	catalog_free(&session->world.catalog);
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
