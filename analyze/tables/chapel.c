/* Chapel's locales, tags and functions, and the raw records. */
#include "analyze/tables/chapel.h"

const struct chapel_log *part_history(const struct part *part, enum chapel_detail detail)
{
	struct locale *locale = input_locale(part->world, part->input);

	return locale && locale->role == LOCALE_LONGEST ? locale_log(locale, detail) : NULL;
}

struct cell tag_cell(const struct row *row, uint32_t span, int column)
{
	int64_t number = locale_log(row_locale(row), CHAPEL_TOTALS)->spans.items[span].tag;

	return column ? cell_integer(number) : cell_text(locale_tag_name(row_locale(row), number));
}

struct cell function_cell(const struct row *row, int64_t number, int column)
{
	if (column)
		return natural_cell(number);

	const struct chapel_function *function = locale_function(row_locale(row), number);

	return cell_text(number == CHAPEL_MAIN ? "main" : function ? function->name : NULL);
}

struct cell source_cell(const struct row *row, int64_t file, int64_t line, int column)
{
	return column ? natural_cell(line ?: CHAPEL_UNKNOWN)
		      : cell_text(locale_file_name(row_locale(row), file));
}

static struct cell usage_cell(const struct chapel_usage *usage, int column)
{
	const struct cell cells[] = { cell_integer(usage->tasks), cell_integer(usage->concurrency),
				      seconds_cell(usage->user_time),
				      seconds_cell(usage->system_time),
				      seconds_cell(usage->clock_time) };

	return cells[column];
}

static struct rows list_locales(const struct part *part)
{
	const struct chapel_log *log = part_history(part, CHAPEL_TOTALS);

	return (struct rows){ log, log != NULL };
}

static struct cell locale_row_cell(struct row *row, int column)
{
	static const char *const states[] = { [CHAPEL_LOGGING] = "logging",
					      [CHAPEL_PAUSED] = "paused",
					      [CHAPEL_STOPPED] = "stopped" };
	const struct chapel_log *log = row->item, *names;

	switch (column) {
	case locales_locale:
		return locale_cell(row);
	case locales_locale_count:
		return cell_integer(log->header.locale_count);
	case locales_run:
		return cell_text(log->header.run);
	case locales_format:
		return cell_text(arena_format(&row->scratch, "1.%d", log->header.minor));
	case locales_state:
		return cell_text(states[log->logging]);
	case locales_last_tag:
		return tag_cell(row, (uint32_t)log->spans.count - 1, 0);
	case locales_first_time:
		return seconds_cell(log->header.time);
	case locales_last_time:
		return seconds_cell(MAX(log->last_time, log->header.time));
	case locales_tasks ... locales_clock_seconds:
		return usage_cell(&log->usage, column - locales_tasks);
	default:
		names = locale_names(row_locale(row));
		return !names ? NULL_CELL
			      : cell_text(column == locales_directory ? names->directory
								      : names->home);
	}
}

const struct table locales_table = { &locales_schema, PER_INPUT, 1, list_locales, locale_row_cell };

/* Logs may end in different tags, so a locale lists those beyond the last of the ones before it. */
static struct rows list_tags(const struct part *part)
{
	const struct chapel_log *log = part_history(part, CHAPEL_TOTALS);
	size_t first = 1;

	if (!log)
		return (struct rows){ 0 };
	for (struct locale **before = part->input->locale->run->locales.items;
	     *before != part->input->locale && first < log->spans.count; before++) {
		const struct chapel_log *earlier = locale_log(*before, CHAPEL_TOTALS);
		int64_t last = earlier->spans.items[earlier->spans.count - 1].tag;

		while (first < log->spans.count && log->spans.items[first].tag <= last)
			first++;
	}
	return (struct rows){ log->spans.items + first, log->spans.count - first,
			      sizeof(struct chapel_span) };
}

static struct cell tag_row_cell(struct row *row, int column)
{
	const struct chapel_span *span = row->item;

	if (column == tags_time)
		return seconds_cell(span->start);
	return column == tags_tag ? cell_text(locale_tag_name(row_locale(row), span->tag))
				  : cell_integer(span->tag);
}

const struct table tags_table = { &tags_schema, PER_INPUT, 5, list_tags, tag_row_cell };

static struct rows list_spans(const struct part *part)
{
	const struct chapel_log *log = part_history(part, CHAPEL_TOTALS);

	return log ? ROWS_OF(&log->spans) : (struct rows){ 0 };
}

static struct cell span_cell(struct row *row, int column)
{
	const struct chapel_span *span = row->item;

	switch (column) {
	case locale_tags_locale:
		return locale_cell(row);
	case locale_tags_tag ... locale_tags_tag_number:
		return tag_cell(row, (uint32_t)row->index, column - locale_tags_tag);
	case locale_tags_time:
		return seconds_cell(span->start);
	default:
		return usage_cell(&span->usage, column - locale_tags_tasks);
	}
}

const struct table locale_tags_table = { &locale_tags_schema, PER_INPUT, 10, list_spans,
					 span_cell };

static struct rows list_functions(const struct part *part)
{
	struct locale *locale = input_locale(part->world, part->input);
	const struct chapel_log *names =
		locale && locale == locale->run->locales.items[0] ? locale_names(locale) : NULL;

	return names ? ROWS_OF(&names->function_list) : (struct rows){ 0 };
}

static struct cell function_row_cell(struct row *row, int column)
{
	const struct chapel_function *function = *(struct chapel_function *const *)row->item;

	if (column >= task_functions_file)
		return source_cell(row, function->file, function->line,
				   column - task_functions_file);
	return column == task_functions_function ? cell_text(function->name)
						 : cell_integer(function->number);
}

const struct table task_functions_table = { &task_functions_schema, PER_INPUT, 20, list_functions,
					    function_row_cell };

static struct rows list_events(const struct part *part)
{
	const struct chapel_log *log = part_history(part, CHAPEL_WITH_EVENTS);

	return log ? ROWS_OF(&log->events) : (struct rows){ 0 };
}

/* A row keeps only where its line is. NULL if the file has lost it. */
static const struct chapel_record *record_of(const struct row *row)
{
	struct locale *locale = row_locale(row);
	uint64_t offset = ((const struct chapel_event *)row->item)->offset;
	struct bytes line;

	if (locale->record.line.data && locale->lines.start == offset)
		return &locale->record;
	locale->record.line.data = NULL;
	locale->lines.dump = locale->dump;
	locale->lines.next = offset;
	if (!chapel_lines_next(&locale->lines, &line))
		return NULL;
	chapel_record_parse(line, locale->header.minor, &locale->record);
	return &locale->record;
}

static struct cell bytes_cell(struct bytes text)
{
	return (struct cell){ SQLITE_TEXT, .bytes = text };
}

static struct cell address_cell(struct bytes word)
{
	char *end;
	uint64_t address = strtoull((const char *)word.data, &end, 16);

	return word.size && end == (const char *)word.data + word.size ? cell_bits(address)
								       : NULL_CELL;
}

static struct cell record_cell(const struct row *row, const struct chapel_record *record,
			       int column)
{
	static const enum chapel_field fields[] = {
		[events_time] = CH_TIME,
		[events_user_seconds] = CH_USER_TIME,
		[events_system_seconds] = CH_SYSTEM_TIME,
		[events_local_id] = CH_TASK,
		[events_parent_id] = CH_PARENT,
		[events_peer] = CH_PEER,
		[events_sublocale] = CH_SUBLOCALE,
		[events_local_address] = CH_LOCAL_ADDRESS,
		[events_remote_address] = CH_REMOTE_ADDRESS,
		[events_element_size] = CH_ELEMENT_SIZE,
		[events_length] = CH_LENGTH,
		[events_comm_id] = CH_COMM_ID,
		[events_function_number] = CH_FUNCTION,
		[events_file] = CH_FILE,
		[events_line] = CH_LINE,
	};

	if (column == events_kind)
		return cell_text(chapel_kind_name(record->kind));
	if (column == events_text)
		return bytes_cell(record->line);

	enum chapel_field field = fields[column];

	if (field == CH_FILE && record->kind < CHAPEL_MARK && chapel_record_has(record, CH_NAME))
		return bytes_cell(chapel_record_text(record, CH_NAME));
	if (!chapel_record_has(record, field))
		return NULL_CELL;
	if (field == CH_FILE)
		return cell_text(locale_file_name(row_locale(row), record->fields[field]));
	if (field == CH_LOCAL_ADDRESS || field == CH_REMOTE_ADDRESS)
		return address_cell(chapel_record_text(record, field));
	return field >= CH_TIME ? seconds_cell(record->fields[field])
				: cell_integer(record->fields[field]);
}

/* A task's own lines are overhead even before its mark; its transfers only after it. */
static bool is_overhead(const struct row *row, const struct chapel_record *record)
{
	const struct chapel_event *event = row->item;

	if (record->kind == CHAPEL_MARK)
		return true;
	if (chapel_record_has(record, CH_PEER))
		return event->overhead;
	return record->kind <= CHAPEL_TASK_END && event->task != CHAPEL_NO_TASK &&
	       row_locale(row)->logs[CHAPEL_WITH_EVENTS]->tasks.items[event->task]->overhead;
}

static struct cell event_cell(struct row *row, int column)
{
	const struct chapel_event *event = row->item;
	const struct chapel_record *record;

	switch (column) {
	case events_locale:
		return locale_cell(row);
	case events_position:
		return cell_bits(event->offset);
	case events_task:
		return chapel_task_id(row, event->task);
	case events_tag ... events_tag_number:
		return tag_cell(row, event->span, column - events_tag);
	default:
		record = record_of(row);
		if (record && column == events_overhead)
			return cell_integer(is_overhead(row, record));
		return record ? record_cell(row, record, column) : NULL_CELL;
	}
}

const struct table events_table = { &events_schema, PER_INPUT, 200000, list_events, event_cell };
