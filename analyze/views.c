#include "analyze/views.h"

#include "lib/base/alloc.h"

#include <string.h>

/* The build lists these. */
static const struct {
	const char *name, *sql;
} views[] = {
#include "views.inc"
};

int views_register(sqlite3 *database, const char *script)
{
	int status = SQLITE_OK;

	for (size_t i = 0; status == SQLITE_OK && i < COUNT_OF(views); i++) {
		if (!strcasestr(script, views[i].name))
			continue;

		AUTO_FREE char *sql =
			must_format("create view %s as\n%s", views[i].name, views[i].sql);

		status = sqlite3_exec(database, sql, NULL, NULL, NULL);
	}
	return status;
}
