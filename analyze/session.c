#include "analyze/session.h"

#include "analyze/functions.h"
#include "analyze/inputs.h"
#include "analyze/problems.h"
#include "analyze/saved/reading.h"
#include "analyze/table.h"
#include "analyze/views.h"
#include "capture/openmp/ompd.h"
#include "lib/base/text.h"

int session_serve(struct session *session, sqlite3 *database, const char *asked)
{
	return tables_register(database, &session->world)
		       ?: functions_register(database, &session->world)
		       ?: views_register(database, asked, "main");
}

struct error *session_register(struct session *session, sqlite3 *database, const char *asked)
{
	session->database = database;
	return session_serve(session, database, asked)
		       ? error_new("cannot start SQLite: %s", sqlite3_errmsg(database))
		       : NULL;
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
	TRY(inputs_add_paths(&inputs));
	TRY(inputs_add_running(&inputs, needs));
	if (session_has_inputs(session) && !inputs.snapshots.count && !inputs.databases.count)
		return error_new("no input can be read any more");
	world_empty(world);
	world->catalog.paths = options->paths;
	world->detail = options->detail;
	world->unfolded = options->unfold;

	struct error *error = inputs_finish(&inputs, world);

	session->unreadable = inputs.unreadable;
	return error;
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

struct printer session_printer(const struct session *session, const struct script *script)
{
	struct screen screen = screen_measure();
	bool brief = script->is_summary && (screen.columns || !session->options->named_query);

	return (struct printer){ session->options->format, &session->world, screen, brief, brief };
}

struct error *session_report(struct session *session)
{
	problems_report(&session->world);
	AUTO_FREE char *missing = saved_missing(&session->world);

	if (missing)
		text_notice("%s", missing);
	return saved_damage(&session->world);
}
