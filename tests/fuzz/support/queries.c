#include "tests/fuzz/support/queries.h"

#include "analyze/inputs.h"
#include "analyze/saved/reading.h"
#include "analyze/session.h"
#include "lib/base/file.h"
#include "lib/snapshot/core_read.h"
#include "tests/fuzz/support/fuzz.h"

#include <sys/mman.h>

void stay_quiet(const char *format, ...) __asm__("__wrap_text_notice");

const char device_queries[] =
	"select * from devices; select * from threads limit 9; select * from lanes limit 20;"
	"select * from kernels; select * from faults; select * from registers limit 50;"
	"select * from frames limit 50; select * from stacks; select * from variables limit 80;"
	"select * from globals limit 20; select * from mappings; select * from modules;"
	"select * from symbols limit 20; select * from epiphany_cores;"
	"select * from epiphany_dma; select * from problems";

static struct options options;
static struct session session = { &options };
static ARRAY(sqlite3_stmt *) statements;

void stay_quiet(const char *format, ...)
{
	(void)format;
}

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

/* No image is kept, since the next input has others. */
static void answer_afresh(struct inputs *inputs)
{
	struct error *error = inputs_finish(inputs, &session.world);

	if (!error)
		queries_run((struct bytes){ 0 });
	error_free(error ?: session_report(&session));
	inputs_free(inputs);
	session_close(&session);
	session.world.detail = DETAIL_UNSET;
	session.world.unfolded = false;
}

void queries_answer_dumps(const char *format, const struct bytes *dumps, size_t count)
{
	struct inputs inputs = { &options };

	for (size_t i = 0; i < count; i++) {
		struct snapshot *snapshot = *array_add(&inputs.snapshots, snapshot_create());
		struct source *source = source_from_buffer(
			&(struct buffer){ (uint8_t *)dumps[i].data, dumps[i].size });

		source->destroy = give_back;
		snapshot->hostless = true;
		snapshot->path = "input";
		array_add(&snapshot->sources, source);
		array_add(&snapshot->dumps, format, 0, dumps[i].size, source);
	}
	answer_afresh(&inputs);
}

void queries_answer_saved(const char *path)
{
	struct inputs inputs = { &options };
	struct saved *saved = NULL;

	error_free(saved_open(path, &saved));
	if (saved)
		array_add(&inputs.databases, saved);
	answer_afresh(&inputs);
}

struct buffer load_file(const char *path)
{
	uint64_t size = 0;
	AUTO_CLOSE fd = file_open_regular(path, &size);
	uint8_t *data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);

	FUZZ_CHECK(data != MAP_FAILED);
	return (struct buffer){ data, size };
}
