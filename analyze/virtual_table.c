/* Serves every table to SQLite. SQLite checks each constraint again, so ours only narrow the work.
 */
#include "analyze/grouping.h"

#include "lib/base/cancel.h"
#include "lib/base/text.h"

#include <string.h>

#define TYPICAL_INPUTS 4
#define TYPICAL_MODULES 30
#define TYPICAL_THREADS 1000
/* Of a row's id. */
#define SLOT_BITS 7
#define ROW_BITS 28
/* A plan's number. */
#define NULL_MAY_MATCH 1 /* some constraint is IS */
#define BOUNDED 2	 /* the last arguments are the lowest `end` and the highest `start` */

static const struct table *const tables[] = {
	&snapshots_table,      &devices_table,	      &threads_table,
	&lanes_table,	       &registers_table,      &frames_table,
	&stacks_table,	       &stack_members_table,  &variables_table,
	&globals_table,	       &mappings_table,	      &modules_table,
	&symbols_table,	       &open_files_table,     &environment_table,
	&problems_table,       &omp_runtimes_table,   &regions_table,
	&omp_threads_table,    &tasks_table,	      &task_dependencies_table,
	&icvs_table,	       &waits_table,	      &kernels_table,
	&faults_table,	       &epiphany_cores_table, &epiphany_dma_table,
	&locales_table,	       &tags_table,	      &locale_tags_table,
	&transfers_table,      &links_table,	      &tag_links_table,
	&transfer_sites_table, &task_sites_table,     &task_traffic_table,
	&task_functions_table, &events_table,	      &call_tree_table,
	&ranks_table,
};

struct virtual_table {
	sqlite3_vtab base;
	struct relation *relation;
};

struct scan {
	sqlite3_vtab_cursor base;
	struct relation *relation;
	struct walk walk;
	struct buffer name;
	bool indexed, done;
	struct matches matches;
	struct grouping grouping;
	struct row row;
};

static int connect_table(sqlite3 *database, void *relation, int argc, const char *const *argv,
			 sqlite3_vtab **ret, char **message)
{
	struct virtual_table table = { .relation = relation };
	AUTO_FREE char *declaration =
		schema_declaration(table.relation->table->schema, "main", false);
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

/* For IN, SQLite overlooks a COLLATE on the right. One scan is also quicker than one for each text.
 */
static bool is_list_of_texts(sqlite3_index_info *plan, int constraint, enum column_type type)
{
	return (type == COLUMN_TEXT || type == COLUMN_VALUE) &&
	       sqlite3_vtab_in(plan, constraint, -1);
}

static int usable_equality(sqlite3_index_info *plan, int column, enum column_type type)
{
	for (int i = 0; i < plan->nConstraint; i++) {
		const struct sqlite3_index_constraint *constraint = &plan->aConstraint[i];

		if (constraint->usable && constraint->iColumn == column &&
		    (constraint->op == SQLITE_INDEX_CONSTRAINT_EQ ||
		     constraint->op == SQLITE_INDEX_CONSTRAINT_IS) &&
		    !sqlite3_stricmp(sqlite3_vtab_collation(plan, i), "BINARY") &&
		    !is_list_of_texts(plan, i, type))
			return i;
	}
	return -1;
}

static int usable_bound(const struct table *table, const sqlite3_index_info *plan, const char *name,
			int strict, int loose)
{
	for (int i = 0; table->is_of_ranges && i < plan->nConstraint; i++) {
		const struct sqlite3_index_constraint *constraint = &plan->aConstraint[i];

		if (constraint->usable && (constraint->op == strict || constraint->op == loose) &&
		    constraint->iColumn >= 0 &&
		    text_equal(table->schema->columns[constraint->iColumn].name, name))
			return i;
	}
	return -1;
}

/* For "address between start and end", after that many other arguments. */
static bool choose_bounds(const struct table *table, sqlite3_index_info *plan, int arguments)
{
	int end = usable_bound(table, plan, "end", SQLITE_INDEX_CONSTRAINT_GT,
			       SQLITE_INDEX_CONSTRAINT_GE);
	int start = usable_bound(table, plan, "start", SQLITE_INDEX_CONSTRAINT_LT,
				 SQLITE_INDEX_CONSTRAINT_LE);

	if (end < 0 || start < 0)
		return false;
	plan->aConstraintUsage[end].argvIndex = arguments + 1;
	plan->aConstraintUsage[start].argvIndex = arguments + 2;
	plan->idxNum |= BOUNDED;
	return true;
}

/* Lists in `columns` those that the rows will be in the order of. */
static bool choose_order(const struct table *table, sqlite3_index_info *plan, char *columns)
{
	if (!plan->nOrderBy || plan->nOrderBy > MOST_GROUPED)
		return false;
	for (int i = 0; i < plan->nOrderBy; i++) {
		int column = plan->aOrderBy[i].iColumn;

		if (column < 0 || plan->aOrderBy[i].desc || !(table->with_few_values >> column & 1))
			return false;
		columns[i] = (char)(column + 1);
	}
	/* For DISTINCT, SQLite needs no sort, and LIMIT can end the scan. */
	return sqlite3_vtab_distinct(plan) <= 1;
}

/* The plan's text lists columns, from 1: those that must equal an argument, then the order. */
static int choose_plan(sqlite3_vtab *base, sqlite3_index_info *plan)
{
	const struct relation *relation = ((struct virtual_table *)base)->relation;
	const struct table *table = relation->table;
	double parts = typical_parts(table->grain), share = 1;
	char equal[MOST_TABLE_COLUMNS + 1] = "", order[MOST_GROUPED + 1] = "";
	int arguments = 0;

	for (int column = 0; table->schema->columns[column].name; column++) {
		int constraint = usable_equality(plan, column, table->schema->columns[column].type);
		enum role role = relation->roles[column];

		if (constraint < 0)
			continue;
		equal[arguments] = (char)(column + 1);
		plan->aConstraintUsage[constraint].argvIndex = ++arguments;
		if (plan->aConstraint[constraint].op == SQLITE_INDEX_CONSTRAINT_IS)
			plan->idxNum |= NULL_MAY_MATCH;
		if (role == ROLE_THREAD || role == ROLE_MODULE)
			parts = 1;
		else if (role == ROLE_SNAPSHOT)
			parts = MAX(1, parts / TYPICAL_INPUTS);
		else
			share = MAX(share / 4, 0.01);
	}
	plan->orderByConsumed = choose_order(table, plan, order);
	plan->idxStr = sqlite3_mprintf("%s%s", equal, plan->orderByConsumed ? order : "");
	plan->needToFreeIdxStr = true;

	double rows = choose_bounds(table, plan, arguments) ? parts : parts * table->rows_per_part;

	/* An index spares a join its scans, but every part must still be listed to build it. */
	plan->estimatedCost = rows * (0.5 + share / 2);
	plan->estimatedRows = (sqlite3_int64)MAX(1, rows * share);
	return plan->idxStr ? SQLITE_OK : SQLITE_NOMEM;
}

static int open_scan(sqlite3_vtab *table, sqlite3_vtab_cursor **ret)
{
	struct scan *scan = NEW(struct scan);
	struct relation *relation = ((struct virtual_table *)table)->relation;

	if (relation->generation != relation->world->generation) {
		relation_free(relation);
		relation_init(relation, relation->table, relation->world);
	}
	scan->relation = relation;
	*ret = &scan->base;
	return SQLITE_OK;
}

static int close_scan(sqlite3_vtab_cursor *cursor)
{
	row_free(&((struct scan *)cursor)->row);
	buffer_free(&((struct scan *)cursor)->name);
	grouping_free(&((struct scan *)cursor)->grouping);
	free(cursor);
	return SQLITE_OK;
}

/* What cancelled work has left must not reach a result. */
static int outcome(void)
{
	return work_cancelled ? SQLITE_INTERRUPT : SQLITE_OK;
}

static int arrive(struct scan *scan, bool at_row)
{
	scan->done = !at_row || work_cancelled;
	if (at_row)
		row_move(&scan->row, scan->relation, &scan->walk);
	return outcome();
}

static bool next_match(struct scan *scan)
{
	if (scan->matches.next == scan->matches.end)
		return false;
	walk_jump(&scan->walk, scan->relation, scan->matches.next++->position);
	return true;
}

/* Returns whether the walk now yields no other value in that column. */
static bool narrow(struct scan *scan, int column, struct cell wanted)
{
	struct relation *relation = scan->relation;
	struct walk *walk = &scan->walk;
	enum role role = relation->roles[column];

	if (role == ROLE_SNAPSHOT || role == ROLE_DEVICE || role == ROLE_THREAD) {
		walk->parts = range_overlap(
			walk->parts, relation_parts_of(relation, role, cell_as_integer(wanted)));
		return !walk_has_saved(walk, relation);
	}
	if (walk_has_saved(walk, relation))
		return false;
	if (role == ROLE_LANE)
		walk->lane = cell_as_integer(wanted);
	if (role == ROLE_LANE && (!walk->lane.known || walk->lane.value >= MOST_LANES)) {
		walk->parts.end = walk->parts.start;
	} else if (role == ROLE_MODULE) {
		walk->module_hash = known(cell_hash(0, wanted));
	} else if (relation->table->name_of && wanted.type == SQLITE_TEXT &&
		   text_equal(relation->table->schema->columns[column].name, "name")) {
		scan->name.size = 0;
		buffer_add(&scan->name, wanted.bytes.data, wanted.bytes.size);
		walk->name = buffer_text(&scan->name);
	}
	return role == ROLE_LANE;
}

/* SQLite converts between text and reals with rounding of its own, which no hash can follow. */
static bool is_inexact(const struct column *column, struct cell wanted)
{
	return (column->type == COLUMN_TEXT && wanted.type == SQLITE_FLOAT) ||
	       (column->type == COLUMN_REAL && wanted.type == SQLITE_TEXT);
}

/* Addresses from 2^63 up are in another order in SQL. */
static void bound(struct walk *walk, struct cell end, struct cell start)
{
	if (!end.type || !start.type)
		walk->parts.end = walk->parts.start;
	if (end.type == SQLITE_INTEGER && start.type == SQLITE_INTEGER && end.integer >= 0 &&
	    start.integer >= 0) {
		walk->lowest_end = known((uint64_t)end.integer);
		walk->highest_start = known((uint64_t)start.integer);
	}
}

static int advance_scan(sqlite3_vtab_cursor *cursor)
{
	struct scan *scan = (struct scan *)cursor;
	struct position next;

	if (!scan->grouping.columns)
		return arrive(scan, scan->indexed ? next_match(scan)
						  : walk_next(&scan->walk, scan->relation));

	bool more = grouping_next(&scan->grouping, scan->relation, &next);

	if (more)
		walk_jump(&scan->walk, scan->relation, next);
	return arrive(scan, more);
}

/* Goes through the rows that are left, and starts again in the order of the columns. */
static int reorder_scan(struct scan *scan, const char *columns)
{
	struct grouping grouping = { columns };

	for (; !scan->done; advance_scan(&scan->base))
		grouping_add(&grouping, scan->relation, &scan->row, scan->walk.at);
	grouping_sort(&grouping);
	scan->grouping = grouping;
	return advance_scan(&scan->base);
}

static int start_scan(sqlite3_vtab_cursor *cursor, int plan, const char *listed, int argc,
		      sqlite3_value **argv)
{
	struct scan *scan = (struct scan *)cursor;
	struct relation *relation = scan->relation;
	uint64_t columns = 0, hash = 0;

	grouping_free(&scan->grouping);
	scan->walk = (struct walk){ relation_all_parts(relation) };
	for (int left = plan & BOUNDED ? argc - 2 : argc; left; left--) {
		int column = *listed++ - 1;
		struct cell wanted = cell_from_sql(*argv++);

		if (!wanted.type && !(plan & NULL_MAY_MATCH))
			return arrive(scan, false);
		if (is_inexact(&relation->table->schema->columns[column], wanted))
			continue;
		if (!wanted.type || !narrow(scan, column, wanted)) {
			columns |= UINT64_C(1) << column;
			hash = cell_hash(hash, wanted);
		}
	}
	if (plan & BOUNDED)
		bound(&scan->walk, cell_from_sql(argv[0]), cell_from_sql(argv[1]));
	scan->indexed =
		columns && relation_probe(relation, &scan->walk, columns, hash, &scan->matches);
	arrive(scan, scan->indexed ? next_match(scan) : walk_start(&scan->walk, relation));
	return *listed ? reorder_scan(scan, listed) : outcome();
}

static int scan_is_done(sqlite3_vtab_cursor *cursor)
{
	return ((struct scan *)cursor)->done;
}

static int read_column(sqlite3_vtab_cursor *cursor, sqlite3_context *sql, int column)
{
	struct scan *scan = (struct scan *)cursor;

	cell_result(sql, relation_cell(scan->relation, &scan->row, column));
	return outcome();
}

static int read_row_id(sqlite3_vtab_cursor *cursor, sqlite3_int64 *ret)
{
	struct position at = ((struct scan *)cursor)->walk.at;

	*ret = ((sqlite3_int64)at.part << SLOT_BITS | at.slot) << ROW_BITS | at.row;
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
