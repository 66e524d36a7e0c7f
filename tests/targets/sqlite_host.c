/*
 * sqlite_host EXTENSION SQL...: a program with SQLite linked in and hidden. With OLD set, it passes
 * for 3.38; with SECOND, the system's SQLite loads the extension too.
 */
#define SQLITE_CORE
#include <dlfcn.h>
#include <sqlite3ext.h>
#include <stdio.h>
#include <stdlib.h>

typedef int entry_point(sqlite3 *database, char **message, const sqlite3_api_routines *api);

static const char *extension;

static int old_number(void)
{
	return 3038005;
}

static const char *old_name(void)
{
	return "3.38.5";
}

static int load_as_old(sqlite3 *database, char **message, const sqlite3_api_routines *api)
{
	const sqlite3_api_routines old = { .libversion_number = old_number,
					   .libversion = old_name,
					   .mprintf = api->mprintf };

	return ((entry_point *)dlsym(dlopen(extension, RTLD_NOW), "sqlite3_panalyze_init"))(
		database, message, &old);
}

static int print_row(void *data, int count, char **values, char **names)
{
	(void)data, (void)count, (void)names;
	return puts(*values ?: "NULL") < 0;
}

static void load_in_the_systems(char **message)
{
	void *library = dlopen("libsqlite3.so.0", RTLD_NOW);
	sqlite3 *database = NULL;

#define THEIRS(name) ((typeof(name) *)dlsym(library, #name))
	THEIRS(sqlite3_open)(":memory:", &database);
	THEIRS(sqlite3_enable_load_extension)(database, 1);
	THEIRS(sqlite3_load_extension)(database, extension, NULL, message);
}

int main(int argc, char **argv)
{
	sqlite3 *database = NULL;
	char *message = NULL;

	extension = argv[1];
	if (getenv("OLD"))
		sqlite3_auto_extension((void (*)(void))load_as_old);
	if (sqlite3_open(":memory:", &database))
		message = sqlite3_mprintf("%s", sqlite3_errmsg(database));
	else if (!sqlite3_enable_load_extension(database, 1))
		sqlite3_load_extension(database, extension, NULL, &message);
	if (getenv("SECOND"))
		load_in_the_systems(&message);
	for (int i = 2; !message && i < argc; i++)
		sqlite3_exec(database, argv[i], print_row, NULL, &message);
	if (message)
		fprintf(stderr, "%s\n", message);
	return sqlite3_close(database) || message;
}
