/* The tasks of both runtimes: OpenMP's come first, then Chapel's. */
#include "analyze/tables/chapel.h"
#include "analyze/tables/openmp.h"

/* In a process's block of ids, those below are OpenMP's. */
#define FIRST_CHAPEL_ID 20000000
_Static_assert(OMP_TASK_LIMIT < FIRST_CHAPEL_ID &&
		       FIRST_CHAPEL_ID + CHAPEL_MOST_TASKS <= IDS_PER_SNAPSHOT,
	       "the ids of tasks overlap");

bool task_is_shown(struct locale *locale, const struct chapel_task *task)
{
	return !task->overhead && (locale->role == LOCALE_LONGEST || task->ended == CHAPEL_UNKNOWN);
}

struct cell chapel_task_id(const struct row *row, uint32_t index)
{
	struct input *input = row->part->input;

	if (index == CHAPEL_NO_TASK ||
	    !task_is_shown(input->locale,
			   locale_log(input->locale, CHAPEL_TOTALS)->tasks.items[index]))
		return NULL_CELL;
	return cell_integer(input_id_for(
		input, index + (snapshot_has_host(input->snapshot) ? FIRST_CHAPEL_ID : 0)));
}

/* The body of an `on` is logged with no line, but its function has one. */
static struct cell creation_cell(const struct row *row, const struct chapel_place *place,
				 int column)
{
	const struct chapel_function *function =
		place->line ? NULL : locale_function(row_locale(row), place->function);

	return function ? source_cell(row, function->file, function->line, column)
			: source_cell(row, place->file, place->line, column);
}

static const char *state_of(const struct chapel_log *log, const struct chapel_task *task)
{
	if (chapel_task_is_lost(log, task))
		return NULL;
	return task->ended != CHAPEL_UNKNOWN ? "done" : task->active ? "running" : "queued";
}

static struct cell chapel_task_cell(const struct row *row, const struct chapel_task *task,
				    int column)
{
	const struct chapel_place *place = task->site ? &task->site->place : NULL;

	switch (column) {
	case tasks_task:
		return chapel_task_id(row, task->index);
	case tasks_runtime:
		return cell_text("chapel");
	case tasks_kind:
		return cell_text(task->is_main ? "implicit" : "explicit");
	case tasks_state:
		return cell_text(state_of(locale_log(row_locale(row), CHAPEL_TOTALS), task));
	case tasks_parent:
		return chapel_task_id(row, task->parent);
	case tasks_function:
		return function_cell(row, chapel_task_function(task), 0);
	case tasks_file ... tasks_line:
		return place ? creation_cell(row, place, column - tasks_file) : NULL_CELL;
	case tasks_locale:
		return locale_cell(row);
	case tasks_local_id:
		return cell_integer(task->id);
	case tasks_remote:
		return place || task->is_main ? cell_integer(place && place->remote) : NULL_CELL;
	case tasks_tag ... tasks_tag_number:
		return place ? tag_cell(row, place->span, column - tasks_tag) : NULL_CELL;
	case tasks_created:
		return seconds_cell(task->created);
	case tasks_began:
		return seconds_cell(task->began);
	case tasks_ended:
		return seconds_cell(task->ended);
	case tasks_seconds:
		return seconds_cell(chapel_duration(task->began, task->ended));
	default:
		return NULL_CELL;
	}
}

static struct rows list_tasks(const struct part *part)
{
	struct locale *locale = input_locale(part->world, part->input);
	const struct openmp *openmp = input_openmp(part->world, part->input);
	ARRAY(const void *) tasks = { 0 };

	if (!locale)
		return ROWS_OF(&openmp->tasks);
	array_each(task, &openmp->tasks)
		array_add(&tasks, *task);
	array_each(task, &locale_log(locale, CHAPEL_TOTALS)->tasks)
		if (task_is_shown(locale, *task))
			array_add(&tasks, *task);
	return ROWS_KEEPING(part, &tasks);
}

static struct cell task_cell(struct row *row, int column)
{
	const void *task = *(const void *const *)row->item;

	return row->index < row->part->input->openmp->tasks.count
		       ? omp_task_cell(row->part, task, column)
		       : chapel_task_cell(row, task, column);
}

const struct table tasks_table = { &tasks_schema, PER_INPUT, 2000, list_tasks, task_cell };

static struct rows list_sites(const struct part *part)
{
	const struct chapel_log *log = part_history(part, CHAPEL_TOTALS);

	return log ? ROWS_OF(&log->task_sites) : (struct rows){ 0 };
}

static struct cell site_cell(struct row *row, int column)
{
	const struct chapel_site *site = *(struct chapel_site *const *)row->item;

	switch (column) {
	case task_sites_locale:
		return locale_cell(row);
	case task_sites_tag ... task_sites_tag_number:
		return tag_cell(row, site->place.span, column - task_sites_tag);
	case task_sites_function ... task_sites_function_number:
		return function_cell(row, site->place.function, column - task_sites_function);
	case task_sites_file ... task_sites_line:
		return creation_cell(row, &site->place, column - task_sites_file);
	case task_sites_tasks:
		return cell_integer(site->tasks);
	default:
		return seconds_cell(site->task_time);
	}
}

const struct table task_sites_table = { &task_sites_schema, PER_INPUT, 100, list_sites, site_cell };
