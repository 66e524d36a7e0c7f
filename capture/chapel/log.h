/*
 * What one locale's log says, without the logger's own overhead. Times are microseconds by the
 * locale's clock. Files, functions and tags go by numbers, which locale 0's log names.
 */
#pragma once

#include "capture/chapel/header.h"
#include "capture/chapel/record.h"
#include "lib/base/map.h"

#define CHAPEL_MOST_RECORDS 250000000
#define CHAPEL_MOST_TASKS 80000000
#define CHAPEL_UNKNOWN (-1) /* for any time, size or number below */
#define CHAPEL_MAIN (-2)    /* as a function */
#define CHAPEL_NO_TASK UINT32_MAX

/* Totals are always there. Each of the others can take far more time and memory. */
enum chapel_detail {
	CHAPEL_TOTALS,
	CHAPEL_WITH_SPAN_LINKS,
	CHAPEL_WITH_TRANSFERS,
	CHAPEL_WITH_EVENTS,
	CHAPEL_DETAILS
};
enum chapel_action { CHAPEL_GETS, CHAPEL_PUTS, CHAPEL_FORKS };
enum chapel_logging { CHAPEL_LOGGING, CHAPEL_PAUSED, CHAPEL_STOPPED };

struct chapel_tally {
	uint32_t counts[CHAPEL_FORKS + 1];
	unsigned strided : 31;
	unsigned sized : 1; /* any has a size */
	int64_t bytes;
};

struct chapel_usage {
	uint32_t tasks, concurrency;
	int64_t user_time, system_time, clock_time;
};

/* From the start, or from a tag, up to the next tag. */
struct chapel_span {
	int64_t tag; /* -1 for the first */
	int64_t start;
	struct chapel_usage usage;
};

/* What the transfers or task creations of one statement, in one span, have in common. */
struct chapel_site {
	struct chapel_place {
		int64_t file, line, comm_id;
		int64_t function; /* that is launched; for a get or put, its task's */
		uint32_t span;
		uint16_t kind;	 /* an enum chapel_kind */
		uint16_t remote; /* the task is the body of an `on` */
	} place;
	struct chapel_tally tally;
	uint32_t tasks;
	int64_t task_time;
};

struct chapel_link {
	uint32_t source, destination, span;
	struct chapel_tally tally;
};

struct chapel_transfer {
	int64_t time, bytes;
	const struct chapel_site *site;
	uint32_t task;
	uint32_t peer : 31, inward : 1; /* it is a get */
};

struct chapel_traffic {
	struct chapel_tally tally;
	struct chapel_transfer last;
};

struct chapel_task {
	int64_t id; /* the log's */
	int64_t created, began, ended;
	struct chapel_site *site;	/* NULL if its creation was not logged */
	struct chapel_traffic *traffic; /* or NULL */
	uint32_t index, parent;
	uint32_t seen_after; /* so many pauses */
	bool is_main, overhead, active;
};

struct chapel_event {
	uint64_t offset : 63, overhead : 1;
	uint32_t task, span;
};

struct chapel_function {
	int64_t number, file, line;
	const char *name;
};

struct chapel_log {
	struct chapel_header header;
	enum chapel_logging logging;
	uint32_t pauses; /* and stops */
	int64_t last_time;
	struct chapel_usage usage;
	ARRAY(struct chapel_span) spans;
	ARRAY(struct chapel_task *) tasks; /* by index, overhead too */
	ARRAY(struct chapel_site *) task_sites, transfer_sites;
	ARRAY(struct chapel_link *) links, span_links;
	ARRAY(struct chapel_transfer) transfers;
	ARRAY(struct chapel_event) events;
	ARRAY(struct chapel_function *) function_list;
	struct map files, tags, functions; /* text, text and functions, by number */
	const char *home, *directory;
	struct chapel_damage {
		uint64_t malformed, first_malformed; /* a count, and a byte offset */
		uint64_t unmatched;		     /* tasks that lack an earlier line */
		bool torn, unreadable, restarted, over_limit;
	} damage;
	struct arena arena;
};

struct chapel_log *chapel_log_read(const struct dump *dump, const struct chapel_header *header,
				   enum chapel_detail detail);
void chapel_log_destroy(struct chapel_log *log);

/* Logging has been off since it was last seen, so it may have ended. */
static inline bool chapel_task_is_lost(const struct chapel_log *log, const struct chapel_task *task)
{
	if (task->is_main)
		return log->logging == CHAPEL_STOPPED;
	return task->ended == CHAPEL_UNKNOWN && task->seen_after != log->pauses;
}

/* The task may be NULL. */
static inline int64_t chapel_task_function(const struct chapel_task *task)
{
	return task && task->is_main ? CHAPEL_MAIN
	       : task && task->site  ? task->site->place.function
				     : CHAPEL_UNKNOWN;
}

/* A clock that was set back gives none. */
static inline int64_t chapel_duration(int64_t from, int64_t to)
{
	return from != CHAPEL_UNKNOWN && to >= from ? to - from : CHAPEL_UNKNOWN;
}

static inline enum chapel_action chapel_action_of(enum chapel_kind kind)
{
	return kind >= CHAPEL_FORK ? CHAPEL_FORKS : kind % 2;
}

static inline bool chapel_is_strided(enum chapel_kind kind)
{
	return kind == CHAPEL_STRIDED_GET || kind == CHAPEL_STRIDED_PUT;
}
