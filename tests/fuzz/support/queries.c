#include "tests/fuzz/support/queries.h"

#include "analyze/inputs.h"
#include "analyze/session.h"
#include "lib/base/file.h"
#include "lib/snapshot/core_read.h"
#include "tests/fuzz/support/fuzz.h"

#include <sys/mman.h>

static struct options options;
static struct session session = { &options };
static ARRAY(sqlite3_stmt *) statements;

void queries_prepare(const char *sql)
{
	sqlite3 *database;

	fuzz_confine_files();
	FUZZ_CHECK(!sqlite3_open(":memory:", &database) &&
		   !session_register(&session, database, sql));
	while (*sql)
		FUZZ_CHECK(!sqlite3_prepare_v2(database, sql, -1, array_add(&statements, 0), &sql));
}

static void give_back(struct source *source)
{
	free(source);
}

struct world *queries_open(struct bytes core)
{
	struct source *source =
		source_from_buffer(&(struct buffer){ (uint8_t *)core.data, core.size });
	CLEANUP(inputs_free) struct inputs inputs = { &options };
	struct snapshot *snapshot = NULL;

	source->destroy = give_back;
	error_free(core_read_opened((struct opened_file){ source, core.size }, &snapshot));
	if (!snapshot)
		return NULL;
	array_add(&inputs.snapshots, snapshot);
	error_free(inputs_finish(&inputs, &session.world));
	return &session.world;
}

void queries_run(struct bytes parameter)
{
	array_each(statement, &statements) {
		if (parameter.data)
			sqlite3_bind_text(*statement, 1, (const char *)parameter.data,
					  (int)parameter.size, SQLITE_TRANSIENT);
		while (sqlite3_step(*statement) == SQLITE_ROW)
			continue;
		sqlite3_reset(*statement);
	}
}

void queries_close(void)
{
	world_empty(&session.world);
}

void queries_answer(struct bytes core)
{
	if (queries_open(core))
		queries_run((struct bytes){ 0 });
	queries_close();
}

struct buffer load_file(const char *path)
{
	uint64_t size = 0;
	AUTO_CLOSE fd = file_open_regular(path, &size);
	uint8_t *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);

	FUZZ_CHECK(data != MAP_FAILED);
	return (struct buffer){ data, size };
}
