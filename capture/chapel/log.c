#include "capture/chapel/log.h"

#include "capture/chapel/lines.h"
#include "capture/chapel/usage.h"
#include "lib/base/cancel.h"

#define RECENT 1024

struct reader {
	struct chapel_log *log;
	enum chapel_detail detail;
	struct chapel_record record;
	struct chapel_task *task; /* the record's */
	const struct chapel_task *marked;
	struct map tasks, links;
	struct map sites, span_links; /* of the last span */
	/* In front of the maps, whose collisions the CPU cannot predict. */
	struct chapel_task *recent_tasks[RECENT];
	struct chapel_link *recent_links[RECENT];
	size_t first_span_link;
	int64_t user_time, system_time; /* at its start */
	int64_t bytes;
	chapel_steps steps;
};

static int64_t field(const struct reader *reader, enum chapel_field name)
{
	return chapel_record_has(&reader->record, name) ? reader->record.fields[name]
							: CHAPEL_UNKNOWN;
}

static uint32_t last_span(const struct reader *reader)
{
	return (uint32_t)reader->log->spans.count - 1;
}

static const char *copy_name(struct reader *reader)
{
	struct bytes name = chapel_record_text(&reader->record, CH_NAME);

	return arena_copy(&reader->log->arena, name.data, name.size);
}

static void add_name(struct reader *reader, struct map *names, int64_t number)
{
	if (!map_get(names, (uint64_t)number))
		map_put(names, (uint64_t)number, (void *)copy_name(reader));
}

/* Format 1.1 spells out the file in each record. */
static int64_t file_number(struct reader *reader)
{
	if (!chapel_record_has(&reader->record, CH_NAME))
		return field(reader, CH_FILE);

	struct bytes name = chapel_record_text(&reader->record, CH_NAME);
	int64_t number = (int64_t)(hash_bytes(0, name.data, name.size) >> 1);

	add_name(reader, &reader->log->files, number);
	return number;
}

static struct chapel_site *find_site(struct reader *reader, int64_t function, bool remote)
{
	struct chapel_log *log = reader->log;
	enum chapel_kind kind = reader->record.kind;
	int64_t file = file_number(reader), line = field(reader, CH_LINE),
		comm_id = field(reader, CH_COMM_ID);
	uint64_t key = hash_number((uint64_t)file ^ (uint64_t)line << 32,
				   (uint64_t)function << 40 ^ (uint64_t)comm_id << 8 ^ kind);
	struct chapel_site *site;

	for (; (site = map_get(&reader->sites, key));
	     key = hash_number(key ^ (uint64_t)line, (uint64_t)comm_id))
		if (site->place.file == file && site->place.line == line &&
		    site->place.comm_id == comm_id && site->place.function == function &&
		    site->place.kind == kind && site->place.remote == remote)
			return site;
	site = arena_alloc(&log->arena, sizeof(*site));
	site->place =
		(struct chapel_place){ file,	       line,  comm_id, function, last_span(reader),
				       (uint16_t)kind, remote };
	site->task_time = CHAPEL_UNKNOWN;
	map_put(&reader->sites, key, site);
	array_add(kind == CHAPEL_TASK ? &log->task_sites : &log->transfer_sites, site);
	return site;
}

/* All ones, in 32 bits or 64, stands for no task. */
static bool names_task(int64_t id)
{
	return id != -1 && id != UINT32_MAX;
}

static struct chapel_task *task_with_id(const struct reader *reader, int64_t id)
{
	struct chapel_task *task = reader->recent_tasks[(uint64_t)id % RECENT];

	return task && task->id == id ? task : map_get(&reader->tasks, (uint64_t)id);
}

/* A task that has ended logs no more, so most never reach the map. */
static void remember_task(struct reader *reader, struct chapel_task *task)
{
	struct chapel_task **slot = &reader->recent_tasks[(uint64_t)task->id % RECENT],
			   *old = *slot;

	if (old && (old->ended == CHAPEL_UNKNOWN || map_get(&reader->tasks, (uint64_t)old->id)))
		map_put(&reader->tasks, (uint64_t)old->id, old);
	*slot = task;
}

static struct chapel_task *add_task(struct reader *reader)
{
	struct chapel_log *log = reader->log;
	struct chapel_task *task = arena_alloc(&log->arena, sizeof(*task));

	*task = (struct chapel_task){ field(reader, CH_TASK),
				      CHAPEL_UNKNOWN,
				      CHAPEL_UNKNOWN,
				      CHAPEL_UNKNOWN,
				      .index = (uint32_t)log->tasks.count,
				      .parent = CHAPEL_NO_TASK };
	array_add(&log->tasks, task);
	remember_task(reader, task);
	return task;
}

/* Ids are used again, so a line that a task has already had belongs to a new one. */
static struct chapel_task *find_task(struct reader *reader)
{
	enum chapel_kind kind = reader->record.kind;
	int64_t id = field(reader, CH_TASK);

	if (!names_task(id))
		return NULL;

	struct chapel_task *task = kind == CHAPEL_TASK ? NULL : task_with_id(reader, id);

	if (!task || (kind == CHAPEL_TASK_BEGIN && task->active) ||
	    (kind == CHAPEL_TASK_END && task->ended != CHAPEL_UNKNOWN))
		task = add_task(reader);
	task->seen_after = reader->log->pauses;
	task->active |= kind != CHAPEL_TASK;
	return task;
}

static void create_task(struct reader *reader, struct chapel_task *task)
{
	bool remote = reader->record.line.data[field(reader, CH_PLACEMENT)] == 'O';
	const struct chapel_task *parent =
		remote ? NULL : task_with_id(reader, field(reader, CH_PARENT));

	task->created = field(reader, CH_TIME);
	task->site = find_site(reader, field(reader, CH_FUNCTION), remote);
	if (!parent || parent == task)
		return;
	task->parent = parent->index;
	task->overhead = parent->overhead || parent == reader->marked;
}

static void add_to_tally(struct chapel_tally *tally, const struct chapel_tally *more)
{
	for (size_t i = 0; i < COUNT_OF(tally->counts); i++)
		tally->counts[i] += more->counts[i];
	tally->strided = (tally->strided + more->strided) & INT32_MAX;
	tally->sized |= more->sized;
	tally->bytes += more->bytes;
}

static struct chapel_link *find_link(struct reader *reader, bool of_span, uint32_t source,
				     uint32_t destination)
{
	struct chapel_log *log = reader->log;
	struct map *links = of_span ? &reader->span_links : &reader->links;
	uint64_t key = (uint64_t)source << 32 | destination;
	struct chapel_link *link = map_get(links, key);

	if (link)
		return link;
	link = arena_alloc(&log->arena, sizeof(*link));
	*link = (struct chapel_link){ source, destination, last_span(reader) };
	map_put(links, key, link);
	array_add(of_span ? &log->span_links : &log->links, link);
	return link;
}

static struct chapel_link *link_with(struct reader *reader, uint32_t peer, bool inward)
{
	uint32_t ends[] = { reader->log->header.locale, peer };
	bool of_span = reader->detail == CHAPEL_WITH_SPAN_LINKS;
	struct chapel_link **link = &reader->recent_links[(2 * peer + inward) % RECENT];

	if (!*link || (of_span && (*link)->span != last_span(reader)) ||
	    (*link)->source != ends[inward] || (*link)->destination != ends[!inward])
		*link = find_link(reader, of_span, ends[inward], ends[!inward]);
	return *link;
}

/* False if the sizes are impossible. */
static bool measure(struct reader *reader, int64_t *ret)
{
	const struct chapel_record *record = &reader->record;
	int64_t length = field(reader, CH_LENGTH), sum,
		unit = chapel_record_has(record, CH_ELEMENT_SIZE) ? record->fields[CH_ELEMENT_SIZE]
								  : 1;

	*ret = CHAPEL_UNKNOWN;
	if (!chapel_record_has(record, CH_LENGTH))
		return true;
	if (length < 0 || unit < 0 || __builtin_mul_overflow(length, unit, ret) ||
	    __builtin_add_overflow(reader->bytes, *ret, &sum))
		return false;
	reader->bytes = sum;
	return true;
}

static bool add_transfer(struct reader *reader)
{
	struct chapel_log *log = reader->log;
	enum chapel_kind kind = reader->record.kind;
	enum chapel_action action = chapel_action_of(kind);
	uint32_t peer = (uint32_t)field(reader, CH_PEER);
	int64_t bytes;

	if ((uint64_t)field(reader, CH_PEER) >= log->header.locale_count ||
	    !measure(reader, &bytes))
		return false;

	struct chapel_task *task = reader->task = find_task(reader);

	if (task && task->overhead)
		return true;

	struct chapel_site *site = find_site(reader,
					     action == CHAPEL_FORKS ? field(reader, CH_FUNCTION)
								    : chapel_task_function(task),
					     false);
	struct chapel_link *link = link_with(reader, peer, action == CHAPEL_GETS);
	struct chapel_transfer transfer = { field(reader, CH_TIME),
					    bytes,
					    site,
					    task ? task->index : CHAPEL_NO_TASK,
					    peer & INT32_MAX,
					    action == CHAPEL_GETS };
	struct chapel_tally one = {
		{ action == CHAPEL_GETS, action == CHAPEL_PUTS, action == CHAPEL_FORKS },
		chapel_is_strided(kind),
		bytes >= 0,
		MAX(bytes, 0),
	};

	add_to_tally(&site->tally, &one);
	add_to_tally(&link->tally, &one);
	if (reader->detail == CHAPEL_WITH_TRANSFERS)
		array_push(&log->transfers, transfer);
	if (!task)
		return true;
	if (!task->traffic)
		task->traffic = arena_alloc(&log->arena, sizeof(*task->traffic));
	add_to_tally(&task->traffic->tally, &one);
	task->traffic->last = transfer;
	return true;
}

static void stop_clocks(struct reader *reader, int64_t time)
{
	struct chapel_span *span = &reader->log->spans.items[last_span(reader)];

	if (reader->log->logging != CHAPEL_LOGGING)
		return;
	span->usage.clock_time = chapel_duration(span->start, time);
	span->usage.user_time = chapel_duration(reader->user_time, field(reader, CH_USER_TIME));
	span->usage.system_time =
		chapel_duration(reader->system_time, field(reader, CH_SYSTEM_TIME));
}

static void close_span(struct reader *reader)
{
	for (; reader->first_span_link < reader->log->span_links.count; reader->first_span_link++) {
		const struct chapel_link *link =
			reader->log->span_links.items[reader->first_span_link];

		add_to_tally(&find_link(reader, false, link->source, link->destination)->tally,
			     &link->tally);
	}
	map_free(&reader->span_links, NULL);
	map_free(&reader->sites, NULL);
}

static void open_span(struct reader *reader)
{
	array_add(&reader->log->spans, field(reader, CH_TAG), field(reader, CH_TIME));
	reader->user_time = field(reader, CH_USER_TIME);
	reader->system_time = field(reader, CH_SYSTEM_TIME);
	reader->log->logging = CHAPEL_LOGGING;
}

static void add_boundary(struct reader *reader)
{
	struct chapel_log *log = reader->log;
	enum chapel_kind kind = reader->record.kind;

	stop_clocks(reader, field(reader, CH_TIME));
	reader->marked = NULL;
	if (kind != CHAPEL_END)
		array_add(&reader->steps, 0, kind == CHAPEL_TAG ? STEP_TAG : STEP_PAUSE);
	if (kind != CHAPEL_TAG) {
		log->logging = kind == CHAPEL_END ? CHAPEL_STOPPED : CHAPEL_PAUSED;
		log->pauses++;
		return;
	}
	close_span(reader);
	open_span(reader);
	if (chapel_record_has(&reader->record, CH_NAME))
		add_name(reader, &log->tags, field(reader, CH_TAG));
}

static void add_function(struct reader *reader)
{
	struct chapel_log *log = reader->log;
	struct chapel_function function = { field(reader, CH_FUNCTION), field(reader, CH_FILE),
					    field(reader, CH_LINE) };

	if (function.number < 0 || map_get(&log->functions, (uint64_t)function.number))
		return;
	function.name = copy_name(reader);
	map_put(&log->functions, (uint64_t)function.number,
		*array_add(&log->function_list,
			   arena_copy(&log->arena, &function, sizeof(function))));
}

static void add_names(struct reader *reader)
{
	struct chapel_log *log = reader->log;
	enum chapel_kind kind = reader->record.kind;

	if (kind == CHAPEL_TAG_NAME)
		add_name(reader, &log->tags, field(reader, CH_TAG));
	else if (kind == CHAPEL_FILE_NAME)
		add_name(reader, &log->files, field(reader, CH_FILE));
	else if (kind == CHAPEL_FUNCTION_NAME)
		add_function(reader);
	else if (kind == CHAPEL_HOME && !log->home)
		log->home = copy_name(reader);
	else if (kind == CHAPEL_DIRECTORY && !log->directory)
		log->directory = copy_name(reader);
}

/*
 * Starting, tagging, pausing and stopping spread over the locales as tasks and forks. On locale 0
 * the task that does so is the user's, and only its children are overhead.
 */
static void add_task_record(struct reader *reader, struct chapel_task *task)
{
	bool is_first_locale = !reader->log->header.locale;

	switch (reader->record.kind) {
	case CHAPEL_TASK:
		create_task(reader, task);
		break;
	case CHAPEL_TASK_BEGIN:
		task->began = field(reader, CH_TIME);
		array_add(&reader->steps, task->index & 0x1fffffff, STEP_BEGIN);
		break;
	case CHAPEL_TASK_END:
		task->ended = field(reader, CH_TIME);
		array_add(&reader->steps, task->index & 0x1fffffff, STEP_END);
		break;
	case CHAPEL_HEADER:
		task->is_main = is_first_locale;
		task->overhead = !is_first_locale;
		break;
	case CHAPEL_MARK:
		task->overhead |= !is_first_locale;
		reader->marked = task;
		break;
	default:
		break;
	}
}

/* False for one that makes no sense. */
static bool add_record(struct reader *reader)
{
	struct chapel_log *log = reader->log;
	enum chapel_kind kind = reader->record.kind;

	reader->task = NULL;
	if (kind > CHAPEL_HEADER) {
		add_names(reader);
		return kind != CHAPEL_MALFORMED;
	}
	if (field(reader, CH_LOCALE) != log->header.locale)
		return false;
	if (chapel_record_has(&reader->record, CH_PEER)) {
		if (!add_transfer(reader))
			return false;
	} else if (kind >= CHAPEL_TAG && kind <= CHAPEL_END) {
		add_boundary(reader);
		reader->task = task_with_id(reader, field(reader, CH_TASK));
	} else if ((reader->task = find_task(reader))) {
		add_task_record(reader, reader->task);
	}
	log->last_time = MAX(log->last_time, field(reader, CH_TIME));
	return true;
}

static void add_event(struct reader *reader, uint64_t offset)
{
	const struct chapel_task *task = reader->task;

	array_add(&reader->log->events, offset & INT64_MAX, task && task->overhead,
		  task ? task->index : CHAPEL_NO_TASK, last_span(reader));
}

static void read_records(struct reader *reader, const struct dump *dump)
{
	struct chapel_log *log = reader->log;
	struct chapel_damage *damage = &log->damage;
	AUTO_LINES lines = { dump, CHAPEL_LONG_WINDOW };
	struct bytes line;

	for (size_t count = 0; !work_cancelled && chapel_lines_next(&lines, &line); count++) {
		chapel_record_parse(line, log->header.minor, &reader->record);
		damage->restarted = count && reader->record.kind == CHAPEL_HEADER;
		damage->over_limit =
			count == CHAPEL_MOST_RECORDS || log->tasks.count == CHAPEL_MOST_TASKS;
		if (damage->restarted || damage->over_limit)
			break;
		if (!count)
			open_span(reader);
		if (!add_record(reader) && !damage->malformed++)
			damage->first_malformed = lines.start;
		if (reader->detail == CHAPEL_WITH_EVENTS)
			add_event(reader, lines.start);
	}
	damage->torn = lines.torn;
	damage->unreadable = lines.unreadable;
	reader->record.present = 0;
	if (!log->spans.count) /* the file has been emptied since its header was read */
		open_span(reader);
}

struct chapel_log *chapel_log_read(const struct dump *dump, const struct chapel_header *header,
				   enum chapel_detail detail)
{
	struct reader reader = { NEW(struct chapel_log), detail };

	reader.log->header = *header;
	read_records(&reader, dump);
	stop_clocks(&reader, reader.log->last_time);
	close_span(&reader);
	chapel_add_up(reader.log, &reader.steps);
	map_free(&reader.tasks, NULL);
	map_free(&reader.links, NULL);
	array_free(&reader.steps);
	return reader.log;
}

void chapel_log_destroy(struct chapel_log *log)
{
	array_free(&log->spans);
	array_free(&log->tasks);
	array_free(&log->task_sites);
	array_free(&log->transfer_sites);
	array_free(&log->links);
	array_free(&log->span_links);
	array_free(&log->transfers);
	array_free(&log->events);
	array_free(&log->function_list);
	map_free(&log->files, NULL);
	map_free(&log->tags, NULL);
	map_free(&log->functions, NULL);
	arena_free(&log->arena);
	free(log);
}
