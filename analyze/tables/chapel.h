/* Cells that several of Chapel's tables have. Groups of columns are numbered from 0. */
#pragma once

#include "analyze/chapel.h"
#include "analyze/table.h"

/* NULL unless the input gives its log's history. */
const struct chapel_log *part_history(const struct part *part, enum chapel_detail detail);

static inline struct locale *row_locale(const struct row *row)
{
	return row->part->input->locale;
}

static inline struct cell locale_cell(const struct row *row)
{
	return cell_integer(row_locale(row)->header.locale);
}

/* For a number that is negative if it is unknown. */
static inline struct cell natural_cell(int64_t number)
{
	return number < 0 ? NULL_CELL : cell_integer(number);
}

static inline struct cell seconds_cell(int64_t microseconds)
{
	return microseconds < 0 ? NULL_CELL : cell_real((double)microseconds / CHAPEL_MICROSECONDS);
}

/* Its name and number. */
struct cell tag_cell(const struct row *row, uint32_t span, int column);
struct cell function_cell(const struct row *row, int64_t number, int column);
/* The file and line. */
struct cell source_cell(const struct row *row, int64_t file, int64_t line, int column);
struct cell chapel_task_id(const struct row *row, uint32_t index);
/* Whether `tasks` has a row for it. */
bool task_is_shown(struct locale *locale, const struct chapel_task *task);
