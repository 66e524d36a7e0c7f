/* Serves every table to SQLite. SQLite checks each constraint again, so ours only narrow the work.
 */
#include "analyze/relation.h"

#include <string.h>

#define TYPICAL_INPUTS 4
#define TYPICAL_MODULES 30
#define TYPICAL_THREADS 1000

static const struct table *const tables[] = {
	&snapshots_table,	  &devices_table,    &threads_table,	 &lanes_table,
	&registers_table,	  &frames_table,     &stacks_table,	 &stack_members_table,
	&variables_table,	  &globals_table,    &mappings_table,	 &modules_table,
	&symbols_table,		  &open_files_table, &environment_table, &problems_table,
	&omp_runtimes_table,	  &regions_table,    &omp_threads_table, &tasks_table,
	&task_dependencies_table, &icvs_table,	     &waits_table,
};

struct virtual_table {
	sqlite3_vtab base;
	struct relation *relation;
};

struct scan {
	sqlite3_vtab_cursor base;
	struct relation *relation;
	struct position at;
	uint64_t end;		  /* the first part not to visit */
	struct maybe module_hash; /* of the one module that is wanted */
	bool indexed, done;
	struct matches matches;
	struct row row;
};

static int connect_table(sqlite3 *database, void *relation, int argc, const char *const *argv,
			 sqlite3_vtab **ret, char **message)
{
	struct virtual_table table = { .relation = relation };
	AUTO_FREE char *declaration = schema_declaration(table.relation->table->schema);
	int status = sqlite3_declare_vtab(database, declaration);

	(void)argc, (void)argv, (void)message;
	if (status == SQLITE_OK)
		*ret = memcpy(NEW(struct virtual_table), &table, sizeof(table));
	return status;
}

static int disconnect_table(sqlite3_vtab *table)
{
	free(table);
	return SQLITE_OK;
}

static double typical_parts(enum grain grain)
{
	return grain == PER_WORLD    ? 1
	       : grain == PER_THREAD ? TYPICAL_THREADS
	       : grain == PER_MODULE ? TYPICAL_INPUTS * TYPICAL_MODULES
				     : TYPICAL_INPUTS;
}

static int usable_equality(sqlite3_index_info *plan, int column)
{
	for (int i = 0; i < plan->nConstraint; i++) {
		const struct sqlite3_index_constraint *constraint = &plan->aConstraint[i];

		if (constraint->usable && constraint->iColumn == column &&
		    constraint->op == SQLITE_INDEX_CONSTRAINT_EQ &&
		    !sqlite3_stricmp(sqlite3_vtab_collation(plan, i), "BINARY"))
			return i;
	}
	return -1;
}

/* The plan's number has a bit for each column that must equal an argument, in column order. */
static int choose_plan(sqlite3_vtab *base, sqlite3_index_info *plan)
{
	const struct relation *relation = ((struct virtual_table *)base)->relation;
	const struct table *table = relation->table;
	double parts = typical_parts(table->grain), share = 1;
	int arguments = 0;

	for (int column = 0; table->schema->columns[column].name; column++) {
		int constraint = usable_equality(plan, column);
		enum role role = relation->roles[column];

		if (constraint < 0)
			continue;
		plan->aConstraintUsage[constraint].argvIndex = ++arguments;
		plan->idxNum |= 1 << column;
		if (role == ROLE_THREAD || role == ROLE_MODULE)
			parts = 1;
		else if (role == ROLE_SNAPSHOT)
			parts = MAX(1, parts / TYPICAL_INPUTS);
		else
			share = MAX(share / 4, 0.01);
	}
	/* An index spares a join its scans, but every part must still be listed to build it. */
	plan->estimatedCost = parts * table->rows_per_part * (0.5 + share / 2);
	plan->estimatedRows = (sqlite3_int64)MAX(1, parts * table->rows_per_part * share);
	return SQLITE_OK;
}

static int open_scan(sqlite3_vtab *table, sqlite3_vtab_cursor **ret)
{
	struct scan *scan = NEW(struct scan);

	scan->relation = ((struct virtual_table *)table)->relation;
	*ret = &scan->base;
	return SQLITE_OK;
}

static int close_scan(sqlite3_vtab_cursor *cursor)
{
	row_free(&((struct scan *)cursor)->row);
	free(cursor);
	return SQLITE_OK;
}

static bool has_row_here(struct scan *scan)
{
	const struct part *part = &scan->relation->parts.items[scan->at.part].part;

	if (scan->module_hash.known &&
	    cell_hash(0, part_cell(part, ROLE_MODULE)) != scan->module_hash.value)
		return false;
	return scan->at.row < relation_rows(scan->relation, scan->at.part)->count;
}

static void settle(struct scan *scan)
{
	if (scan->indexed) {
		scan->done = scan->matches.next == scan->matches.end;
		if (!scan->done)
			scan->at = scan->matches.next++->position;
	} else {
		while (scan->at.part < scan->end && !has_row_here(scan))
			scan->at = (struct position){ scan->at.part + 1 };
		scan->done = scan->at.part >= scan->end;
	}
	if (!scan->done)
		row_move(&scan->row, scan->relation, scan->at);
}

static int start_scan(sqlite3_vtab_cursor *cursor, int plan, const char *unused, int argc,
		      sqlite3_value **argv)
{
	struct scan *scan = (struct scan *)cursor;
	struct relation *relation = scan->relation;
	struct range parts = relation_all_parts(relation);
	uint64_t columns = 0, hash = 0;

	(void)unused, (void)argc;
	scan->module_hash.known = false;
	for (unsigned left = (unsigned)plan; left; left &= left - 1) {
		int column = __builtin_ctz(left);
		enum role role = relation->roles[column];
		struct cell wanted = cell_from_sql(*argv++);

		if (!wanted.type) {
			parts.end = parts.start;
		} else if (role == ROLE_SNAPSHOT || role == ROLE_DEVICE || role == ROLE_THREAD) {
			parts = range_overlap(
				parts, relation_parts_of(relation, role, cell_as_integer(wanted)));
		} else {
			columns |= UINT64_C(1) << column;
			hash = cell_hash(hash, wanted);
		}
		if (role == ROLE_MODULE)
			scan->module_hash = known(cell_hash(0, wanted));
	}
	scan->indexed = columns && relation_probe(relation, parts, columns, hash, &scan->matches);
	scan->at = (struct position){ (uint32_t)parts.start };
	scan->end = parts.end;
	settle(scan);
	return SQLITE_OK;
}

static int advance_scan(sqlite3_vtab_cursor *cursor)
{
	struct scan *scan = (struct scan *)cursor;

	scan->at.row++;
	settle(scan);
	return SQLITE_OK;
}

static int scan_is_done(sqlite3_vtab_cursor *cursor)
{
	return ((struct scan *)cursor)->done;
}

static int read_column(sqlite3_vtab_cursor *cursor, sqlite3_context *sql, int column)
{
	struct scan *scan = (struct scan *)cursor;

	cell_result(sql, relation_cell(scan->relation, &scan->row, column));
	return SQLITE_OK;
}

static int read_row_id(sqlite3_vtab_cursor *cursor, sqlite3_int64 *ret)
{
	const struct scan *scan = (struct scan *)cursor;

	*ret = (sqlite3_int64)scan->at.part << 32 | scan->at.row;
	return SQLITE_OK;
}

static const sqlite3_module adapter = {
	.xConnect = connect_table,
	.xDisconnect = disconnect_table,
	.xBestIndex = choose_plan,
	.xOpen = open_scan,
	.xClose = close_scan,
	.xFilter = start_scan,
	.xNext = advance_scan,
	.xEof = scan_is_done,
	.xColumn = read_column,
	.xRowid = read_row_id,
};

static void destroy_relation(void *relation)
{
	relation_free(relation);
	free(relation);
}

int tables_register(sqlite3 *database, struct world *world)
{
	int status = SQLITE_OK;

	for (size_t i = 0; status == SQLITE_OK && i < COUNT_OF(tables); i++) {
		struct relation *relation = NEW(struct relation);

		relation_init(relation, tables[i], world);
		status = sqlite3_create_module_v2(database, tables[i]->schema->name, &adapter,
						  relation, destroy_relation);
	}
	return status;
}
