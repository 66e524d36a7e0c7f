#include "analyze/views.h"

#include "lib/base/bytes.h"

#include <string.h>

/* The build lists these, by name. One may use those after it. */
static const struct {
	const char *name, *sql;
} views[] = {
#include "views.inc"
};

int views_register(sqlite3 *database, const char *script, const char *schema)
{
	AUTO_BUFFER users = { 0 };
	int status = SQLITE_OK;

	buffer_add_text(&users, script ?: "");
	for (size_t i = 0; status == SQLITE_OK && i < COUNT_OF(views); i++) {
		if (script && !strcasestr(buffer_text(&users), views[i].name))
			continue;

		AUTO_FREE char *sql = must_format("create view if not exists %s.%s as\n%s", schema,
						  views[i].name, views[i].sql);

		status = sqlite3_exec(database, sql, NULL, NULL, NULL);
		buffer_add_text(&users, sql);
	}
	return status;
}

bool view_exists(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(views); i++)
		if (!strcmp(views[i].name, name))
			return true;
	return false;
}
