/* Chapel's gets, puts and forks, one by one and summed up. */
#include "analyze/tables/chapel.h"

static struct cell tally_cell(const struct chapel_tally *tally, int column)
{
	if (column <= CHAPEL_FORKS)
		return cell_integer(tally->counts[column]);
	if (column == links_strided - links_gets)
		return cell_integer(tally->strided);
	return tally->sized ? cell_integer(tally->bytes) : NULL_CELL;
}

static const char *mode_of(enum chapel_kind kind)
{
	switch (kind) {
	case CHAPEL_NONBLOCKING_GET:
	case CHAPEL_NONBLOCKING_PUT:
	case CHAPEL_NONBLOCKING_FORK:
		return "nonblocking";
	case CHAPEL_FAST_FORK:
	case CHAPEL_FAST_ON:
		return "fast";
	default:
		return chapel_is_strided(kind) ? "strided" : "blocking";
	}
}

/* For the columns of `transfers` from `kind` on. */
static struct cell statement_cell(const struct row *row, const struct chapel_place *place,
				  int column)
{
	static const char *const actions[] = {
		[CHAPEL_GETS] = "get", [CHAPEL_PUTS] = "put", [CHAPEL_FORKS] = "fork"
	};

	switch (column) {
	case transfers_kind:
		return cell_text(actions[chapel_action_of(place->kind)]);
	case transfers_mode:
		return cell_text(mode_of(place->kind));
	case transfers_tag ... transfers_tag_number:
		return tag_cell(row, place->span, column - transfers_tag);
	case transfers_function ... transfers_function_number:
		return function_cell(row, place->function, column - transfers_function);
	case transfers_file ... transfers_line:
		return source_cell(row, place->file, place->line, column - transfers_file);
	default:
		return natural_cell(place->comm_id);
	}
}

/* With no branch, since gets and puts come in no order. */
static struct cell end_cell(const struct row *row, const struct chapel_transfer *transfer,
			    bool source)
{
	const uint32_t ends[] = { row_locale(row)->header.locale, transfer->peer };

	return cell_integer(ends[transfer->inward == source]);
}

static struct cell transfer_cell(const struct row *row, const struct chapel_transfer *transfer,
				 int column)
{
	const struct chapel_place *place = &transfer->site->place;

	switch (column) {
	case transfers_locale:
		return locale_cell(row);
	case transfers_source:
	case transfers_destination:
		return end_cell(row, transfer, column == transfers_source);
	case transfers_bytes:
		return natural_cell(transfer->bytes);
	case transfers_lower_bound:
		return transfer->bytes < 0 ? NULL_CELL
					   : cell_integer(chapel_is_strided(place->kind));
	case transfers_time:
		return seconds_cell(transfer->time);
	case transfers_task:
		return chapel_task_id(row, transfer->task);
	default:
		return statement_cell(row, place, column);
	}
}

static struct rows list_transfers(const struct part *part)
{
	const struct chapel_log *log = part_history(part, CHAPEL_WITH_TRANSFERS);

	return log ? ROWS_OF(&log->transfers) : (struct rows){ 0 };
}

static struct cell transfer_row_cell(struct row *row, int column)
{
	return transfer_cell(row, row->item, column);
}

const struct table transfers_table = {
	&transfers_schema,
	PER_INPUT,
	200000,
	list_transfers,
	transfer_row_cell,
	.with_few_values = ~(1U << transfers_time | 1U << transfers_task | 1U << transfers_bytes)
};

static struct rows list_links(const struct part *part)
{
	const struct chapel_log *log = part_history(part, CHAPEL_TOTALS);

	return log ? ROWS_OF(&log->links) : (struct rows){ 0 };
}

static struct rows list_tag_links(const struct part *part)
{
	const struct chapel_log *log = part_history(part, CHAPEL_WITH_SPAN_LINKS);

	return log ? ROWS_OF(&log->span_links) : (struct rows){ 0 };
}

/* `links` has the first columns of `tag_links`. */
static struct cell link_cell(struct row *row, int column)
{
	const struct chapel_link *link = *(struct chapel_link *const *)row->item;

	switch (column) {
	case tag_links_locale:
		return locale_cell(row);
	case tag_links_source:
		return cell_integer(link->source);
	case tag_links_destination:
		return cell_integer(link->destination);
	case tag_links_gets ... tag_links_strided:
		return tally_cell(&link->tally, column - tag_links_gets);
	default:
		return tag_cell(row, link->span, column - tag_links_tag);
	}
}

const struct table links_table = { &links_schema, PER_INPUT, 100, list_links, link_cell };
const struct table tag_links_table = { &tag_links_schema, PER_INPUT, 1000, list_tag_links,
				       link_cell };

static struct rows list_sites(const struct part *part)
{
	const struct chapel_log *log = part_history(part, CHAPEL_TOTALS);

	return log ? ROWS_OF(&log->transfer_sites) : (struct rows){ 0 };
}

static struct cell site_cell(struct row *row, int column)
{
	const struct chapel_site *site = *(struct chapel_site *const *)row->item;

	if (column == transfer_sites_locale)
		return locale_cell(row);
	if (column < transfer_sites_kind)
		return tally_cell(&site->tally, column - transfer_sites_gets);
	return statement_cell(row, &site->place, column - transfer_sites_kind + transfers_kind);
}

const struct table transfer_sites_table = { &transfer_sites_schema,
					    PER_INPUT,
					    500,
					    list_sites,
					    site_cell,
					    .with_few_values = ~0U << transfer_sites_kind };

static struct rows list_traffic(const struct part *part)
{
	struct locale *locale = input_locale(part->world, part->input);
	ARRAY(const struct chapel_task *) tasks = { 0 };

	if (locale)
		array_each(task, &locale_log(locale, CHAPEL_TOTALS)->tasks)
			if ((*task)->traffic && task_is_shown(locale, *task))
				array_add(&tasks, *task);
	return ROWS_KEEPING(part, &tasks);
}

static struct cell traffic_cell(struct row *row, int column)
{
	static const int of_last[] = {
		[task_traffic_task] = transfers_task,
		[task_traffic_last_kind] = transfers_kind,
		[task_traffic_last_bytes] = transfers_bytes,
		[task_traffic_last_lower_bound] = transfers_lower_bound,
		[task_traffic_last_time] = transfers_time,
		[task_traffic_last_file] = transfers_file,
		[task_traffic_last_line] = transfers_line,
	};
	const struct chapel_traffic *traffic = (*(struct chapel_task *const *)row->item)->traffic;

	if (column >= task_traffic_gets && column <= task_traffic_strided)
		return tally_cell(&traffic->tally, column - task_traffic_gets);
	return column == task_traffic_last_peer
		       ? cell_integer(traffic->last.peer)
		       : transfer_cell(row, &traffic->last, of_last[column]);
}

const struct table task_traffic_table = { &task_traffic_schema, PER_INPUT, 1000, list_traffic,
					  traffic_cell };
