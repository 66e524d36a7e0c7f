/*
 * What a table must provide. Its rows come in parts, such as one for each thread. A part is listed
 * once, when a query first reaches it, and a cell is worked out only when it is asked for.
 */
#pragma once

#include "analyze/cell.h"
#include "analyze/strands.h"
#include "schema/schema.h"

enum grain { PER_WORLD, PER_INPUT, PER_PROGRAM, PER_MODULE, PER_THREAD };

/* Members that are finer than the table's grain are NULL. */
struct part {
	struct world *world;
	struct input *input;
	struct program *program;
	struct loaded_module *module;
	struct actor *actor;
	struct saved *saved; /* alone: the part is all that a database has of the table */
};

/* Must last as long as the world. */
struct rows {
	const void *items;
	size_t count, item_size;
};

#define ROWS_OF(array) ((struct rows){ (array)->items, (array)->count, sizeof(*(array)->items) })
/* Hands a local array over to the world. */
#define ROWS_KEEPING(part, array)                                                                  \
	(arena_adopt(&(part)->world->arena, (array)->items), ROWS_OF(array))

/* The row that a cursor stands on. */
struct row {
	const struct part *part;
	const struct lane *lane; /* NULL in a row that is not one lane's */
	const void *item;
	size_t index;	      /* in the part, or the lane */
	struct arena scratch; /* freed when the cursor moves on */
	bool valued, rendered;
	struct value value; /* for the tables of variables, kept between a row's cells */
	struct rendering rendering;
	struct lane_trace trace;
};

struct table {
	const struct table_schema *schema;
	enum grain grain;
	double rows_per_part;			      /* a guess, for the query planner */
	struct rows (*list)(const struct part *part); /* with neither, one row for each part */
	/* Not asked for the columns that the part fixes: snapshot, device, module, thread, lane. */
	struct cell (*cell)(struct row *row, int column);
	/* The rows of one lane of a thread. It is asked at every visit, so it must be quick. */
	struct rows (*list_lane)(const struct part *part, const struct lane *lane);
	/* If it is set, a scan for one value of the column `name` skips the other rows. */
	const char *(*name_of)(const void *item);
	/* In a huge table, a bit for each column that is worth ordering by; see grouping.h. */
	uint64_t with_few_values;
	/* Its items begin with a range, in order and apart, which gives `start` and `end`. */
	bool is_of_ranges;
};

extern const struct table snapshots_table, devices_table, threads_table, lanes_table,
	registers_table, frames_table, stacks_table, stack_members_table, variables_table,
	globals_table, mappings_table, modules_table, symbols_table, open_files_table,
	environment_table, problems_table, omp_runtimes_table, regions_table, omp_threads_table,
	tasks_table, task_dependencies_table, icvs_table, waits_table, kernels_table, faults_table,
	epiphany_cores_table, epiphany_dma_table, call_tree_table, ranks_table;
extern const struct table locales_table, tags_table, locale_tags_table, transfers_table,
	links_table, tag_links_table, transfer_sites_table, task_sites_table, task_traffic_table,
	task_functions_table, events_table;

int tables_register(sqlite3 *database, struct world *world);
