#include "analyze/saved/reading.h"

#include "analyze/saved/format.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <sys/mman.h>
#include <unistd.h>

#define MAGIC "SQLite format 3"
#define HEADER_SIZE 100
enum { JOURNAL_KIND_AT = 18, VERSION_AT = 60, APPLICATION_ID_AT = 68 };
#define WRITE_AHEAD_LOG 2
#define STEPS_BETWEEN_RELEASES 32768
/* Far above any job, and low enough that the ids of all inputs fit together. */
#define MOST_IDS UINT32_MAX
/* A row's place in an index has this many bits. */
#define MOST_ROWS (UINT64_C(1) << 28)

static enum saved_kind kind_of(const uint8_t header[HEADER_SIZE])
{
	if (memcmp(header, MAGIC, sizeof(MAGIC)) != 0)
		return NOT_A_DATABASE;
	return bytes_to_number(header + APPLICATION_ID_AT, 4, true) == SAVED_APPLICATION_ID
		       ? OUR_DATABASE
		       : OTHER_DATABASE;
}

enum saved_kind saved_kind_at(const char *path)
{
	uint8_t header[HEADER_SIZE] = { 0 };
	AUTO_CLOSE fd = file_open_regular(path, &(uint64_t){ 0 });

	return fd >= 0 && read(fd, header, sizeof(header)) > 0 ? kind_of(header) : NOT_A_DATABASE;
}

/* The kernel keeps the pages cached; this only keeps a merge from seeming to need them all. */
static void release_pages(const struct saved *saved)
{
	madvise((void *)saved->mapping.data, saved->mapping.size, MADV_DONTNEED);
}

static struct error *map_file(struct saved *saved)
{
	uint64_t size = 0;
	AUTO_CLOSE fd = file_open_regular(saved->path, &size);

	if (fd >= 0 && size < HEADER_SIZE)
		return error_new("the database is cut");

	const uint8_t *data =
		fd < 0 ? MAP_FAILED : mmap(NULL, to_size(size), PROT_READ, MAP_SHARED, fd, 0);

	if (data == MAP_FAILED)
		return error_system("cannot read the database");
	saved->mapping = (struct bytes){ data, to_size(size) };

	uint64_t version = bytes_to_number(data + VERSION_AT, 4, true);

	if (kind_of(data) != OUR_DATABASE)
		return error_new("an SQLite database, but not one that panalyze --db wrote");
	if (version > SAVED_VERSION)
		return error_new("a database of format version %d, and this panalyze reads up to "
				 "version %d; use a newer one",
				 (int)version, SAVED_VERSION);
	if (data[JOURNAL_KIND_AT] == WRITE_AHEAD_LOG)
		return error_new("the database is in WAL mode; undo that with sqlite3's "
				 "pragma journal_mode = delete");
	return NULL;
}

/* Only plain tables can be read: a view or a virtual table would run what the file says. */
static bool connect(struct saved *saved)
{
	return !sqlite3_open_v2(":memory:", &saved->database, SQLITE_OPEN_READWRITE, NULL) &&
	       !sqlite3_db_config(saved->database, SQLITE_DBCONFIG_LOOKASIDE, NULL, 0, 0) &&
	       !sqlite3_db_config(saved->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL) &&
	       !sqlite3_db_config(saved->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL) &&
	       !sqlite3_drop_modules(saved->database, NULL) &&
	       !sqlite3_deserialize(saved->database, "main", (uint8_t *)saved->mapping.data,
				    (int64_t)saved->mapping.size, (int64_t)saved->mapping.size,
				    SQLITE_DESERIALIZE_READONLY) &&
	       !sqlite3_exec(saved->database, "pragma cell_size_check = on; pragma cache_size = 8",
			     NULL, NULL, NULL);
}

/* A computed column would run what the file says too, and one named rowid makes each step a sort.
 */
static bool is_plain(struct saved *saved, const char *table)
{
	enum { NAME = 1, HIDDEN = 6, IS_COMPUTED = 2 };
	AUTO_FREE char *sql = must_format("pragma table_xinfo(%s)", table);
	sqlite3_stmt *columns = NULL;
	bool plain = true;

	sqlite3_prepare_v2(saved->database, sql, -1, &columns, NULL);
	while (columns && sqlite3_step(columns) == SQLITE_ROW)
		plain &= sqlite3_column_int(columns, HIDDEN) != IS_COMPUTED &&
			 sqlite3_stricmp((const char *)sqlite3_column_text(columns, NAME),
					 "rowid") != 0;
	sqlite3_finalize(columns);
	if (!plain)
		saved_note_damage(saved, "a table has a computed column, or one named rowid");
	return plain;
}

static struct error *read_about(struct saved *saved, sqlite3_stmt *about)
{
	for (int kind = 0; kind < COUNTED_IDS; kind++) {
		saved->counts[kind] = sqlite3_column_int64(about, kind);
		if ((uint64_t)saved->counts[kind] > MOST_IDS)
			return error_new("it claims over %u rows in a table", MOST_IDS);
	}
	saved->detail = detail_named((const char *)sqlite3_column_text(about, COUNTED_IDS) ?: "");
	saved->unfolded = sqlite3_column_int(about, COUNTED_IDS + 1);
	return saved->detail ? NULL : error_new("the database is damaged: it names no detail");
}

static struct error *open_mapped(struct saved *saved)
{
	sqlite3_stmt *about = NULL;

	TRY(map_file(saved));

	bool found = connect(saved) && is_plain(saved, SAVED_ABOUT) &&
		     !sqlite3_prepare_v2(saved->database,
					 "select " SAVED_ABOUT_COLUMNS " from " SAVED_ABOUT, -1,
					 &about, NULL) &&
		     sqlite3_step(about) == SQLITE_ROW;
	struct error *error = found ? read_about(saved, about)
				    : error_new("the database is cut or damaged: %s",
						saved->damage ?: sqlite3_errmsg(saved->database));

	sqlite3_finalize(about);
	release_pages(saved);
	return error;
}

struct error *saved_open(const char *path, struct saved **ret)
{
	struct saved *saved = NEW(struct saved);

	saved->path = must_copy(path);

	struct error *error = open_mapped(saved);

	if (error)
		saved_close(saved);
	else
		*ret = saved;
	return error_wrap(error, "%s", path);
}

static void free_table(void *pointer)
{
	struct saved_table *table = pointer;

	sqlite3_finalize(table->statement);
	array_free(&table->runs);
	free(table);
}

void saved_close(struct saved *saved)
{
	map_free(&saved->tables, free_table);
	map_free(&saved->stacks, NULL);
	sqlite3_close(saved->database);
	if (saved->mapping.size)
		munmap((void *)saved->mapping.data, saved->mapping.size);
	free(saved->damage);
	free(saved->path);
	free(saved);
}

void saved_note_damage(struct saved *saved, const char *why)
{
	saved->damage = saved->damage ?: must_copy(why);
}

bool saved_has_table(const struct saved *saved, const char *name)
{
	return !sqlite3_table_column_metadata(saved->database, "main", name, NULL, NULL, NULL, NULL,
					      NULL, NULL);
}

static sqlite3_stmt *select_from(const struct saved_table *table, const char *what,
				 const char *condition)
{
	AUTO_FREE char *sql =
		must_format("select %s from %s %s", what, table->schema->name, condition);
	sqlite3_stmt *statement = NULL;

	if (sqlite3_prepare_v2(table->saved->database, sql, -1, &statement, NULL))
		saved_note_damage(table->saved, sqlite3_errmsg(table->saved->database));
	return statement;
}

static bool step(struct saved_table *table, sqlite3_stmt *statement)
{
	int status = statement ? sqlite3_step(statement) : SQLITE_DONE;

	if (++table->steps % STEPS_BETWEEN_RELEASES == 0)
		release_pages(table->saved);
	if (status != SQLITE_ROW && status != SQLITE_DONE)
		saved_note_damage(table->saved, sqlite3_errstr(status));
	return status == SQLITE_ROW;
}

/* Its owner may have deleted rows, which leaves gaps in their ids. */
static void count_rows(struct saved_table *table)
{
	sqlite3_stmt *statement = select_from(table, "rowid", "order by rowid");
	size_t most = MIN(MOST_ROWS, table->saved->mapping.size);

	for (; table->count <= most && step(table, statement); table->count++) {
		uint64_t gap = (uint64_t)sqlite3_column_int64(statement, 0) - table->count;
		struct row_run *run = array_last(&table->runs);

		if (!run || run->to_id != gap)
			run = array_add(&table->runs, { table->count }, gap);
		run->rows.end = table->count + 1;
	}
	sqlite3_finalize(statement);
	if (table->count > most) {
		saved_note_damage(table->saved, "a table has no end, or over 2^28 rows");
		table->count = 0;
	}
}

static void find_columns(struct saved_table *table)
{
	const struct column *columns = table->schema->columns;

	table->statement = select_from(table, "rowid, *", "where rowid >= ? order by rowid");
	for (int theirs = 1; theirs < sqlite3_column_count(table->statement); theirs++)
		for (size_t ours = 0; columns[ours].name; ours++)
			if (!strcasecmp(columns[ours].name,
					sqlite3_column_name(table->statement, theirs)))
				table->columns[ours] = (uint16_t)theirs;
}

struct saved_table *saved_table(struct saved *saved, const struct table_schema *schema)
{
	struct saved_table *table = map_get(&saved->tables, (uintptr_t)schema);

	if (table)
		return table;
	table = NEW(struct saved_table);
	*table = (struct saved_table){ saved, schema, !saved_has_table(saved, schema->name),
				       .at = SIZE_MAX };
	map_put(&saved->tables, (uintptr_t)schema, table);
	if (!table->missing && is_plain(saved, schema->name))
		count_rows(table);
	if (table->count)
		find_columns(table);
	if (table->count)
		release_pages(saved);
	return table;
}

static bool move_to(struct saved_table *table, size_t row)
{
	if (!table->statement)
		return false;
	if (table->at == SIZE_MAX || row != table->at + 1) {
		sqlite3_reset(table->statement);
		sqlite3_bind_int64(table->statement, 1,
				   (int64_t)(row + range_find(&table->runs, row)->to_id));
	}
	table->at = step(table, table->statement) ? row : SIZE_MAX;
	if (table->at != row)
		saved_note_damage(table->saved, "a table ends early");
	if (row + 1 == table->count && !table->was_read)
		release_pages(table->saved);
	table->was_read |= row + 1 == table->count;
	return table->at == row;
}

struct cell saved_cell(struct saved_table *table, size_t row, int column)
{
	if (!table->columns[column] || (table->at != row && !move_to(table, row)))
		return NULL_CELL;
	return cell_from_sql(sqlite3_column_value(table->statement, table->columns[column]));
}

struct cell saved_renumbered(struct saved_table *table, size_t row, int column)
{
	const struct saved *saved = table->saved;
	enum id_kind kind = table->schema->columns[column].ids;
	struct cell cell = saved_cell(table, row, column);

	if (kind == ID_NONE || !cell.type)
		return cell;

	int64_t id = (int64_t)cell_as_integer(cell).value;
	int64_t unit = kind == ID_IN_SNAPSHOT ? IDS_PER_SNAPSHOT : 1;
	const int64_t *stack = kind == ID_STACK ? map_get(&saved->stacks, (uint64_t)id) : NULL;

	kind = kind == ID_IN_SNAPSHOT ? ID_SNAPSHOT : kind;
	if (stack)
		return cell_integer(*stack);
	if (kind != ID_STACK && id >= 1 && id <= saved->counts[kind] * unit)
		return cell_integer(saved->before[kind] * unit + id);
	saved_note_damage(table->saved, "an id names nothing that it holds");
	return NULL_CELL;
}

void saved_add_pointers(struct saved *saved, struct world *world)
{
	static const struct column columns[] = { { "value" }, { 0 } };
	static const struct table_schema schema = { SAVED_POINTERS, .columns = columns };
	struct saved_table *table = saved_table(saved, &schema);

	for (size_t row = 0; row < table->count; row++)
		map_put(&world->pointers, cell_as_integer(saved_cell(table, row, 0)).value, world);
}

struct error *saved_damage(const struct world *world)
{
	array_each(saved, &world->saved)
		if ((*saved)->damage)
			return error_new("%s is damaged, so rows are missing or wrong: %s",
					 (*saved)->path, (*saved)->damage);
	return NULL;
}

char *saved_missing(const struct world *world)
{
	AUTO_BUFFER names = { 0 };
	const struct saved *first = NULL;
	size_t count = 0;

	array_each(saved, &world->saved) {
		bool lacks = false;

		for (const struct table_schema *const *schema = schema_tables; *schema; schema++) {
			const struct saved_table *table =
				map_get(&(*saved)->tables, (uintptr_t)*schema);

			lacks |= table && table->missing;
			if (table && table->missing && !first)
				buffer_format(&names, "%s%s", names.size ? ", " : "",
					      (*schema)->name);
		}
		first = first ?: lacks ? *saved : NULL;
		count += lacks;
	}
	return first ? must_format("%s was saved without %s, so it adds no rows there%s",
				   first->path, buffer_text(&names),
				   count > 1 ? "; other databases lack tables too" : "")
		     : NULL;
}
