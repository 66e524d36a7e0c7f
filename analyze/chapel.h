/*
 * The Chapel logs among the inputs, sorted into runs. Several inputs may hold the same log, as a
 * series does. The longest copy gives its history; the others give only their live tasks.
 */
#pragma once

#include "analyze/world.h"
#include "capture/chapel/lines.h"
#include "capture/chapel/log.h"

struct chapel_run {
	ARRAY(struct locale *) copies;	/* in the order of the inputs */
	ARRAY(struct locale *) locales; /* the copies that give history, by number */
	struct chapel_log *names;	/* once `names_sought`; or NULL */
	struct chapel_log *embedded;	/* the names that a snapshot holds, once they are read */
	struct map tag_names;		/* from every log, once one is missing in `names` */
	bool names_sought, tags_gathered, checked;
	size_t batch; /* how many logs to read together next */
};

struct locale {
	struct input *input;
	struct chapel_run *run;
	size_t place; /* among its copies */
	const struct dump *dump;
	struct chapel_header header;
	enum { LOCALE_REPEATED, LOCALE_EARLIER, LOCALE_LONGEST } role;
	struct chapel_log *logs[CHAPEL_DETAILS];
	bool checked;
	/* The line that was last asked for. */
	struct chapel_lines lines;
	struct chapel_record record;
};

/* NULL if the input has no log, or one that adds nothing. */
struct locale *input_locale(struct world *world, struct input *input);
/* Reads it on first use, and the logs that follow along with it. */
struct chapel_log *locale_log(struct locale *locale, enum chapel_detail detail);
/* Adds what is wrong with its log to its snapshot's problems. NULL is allowed. */
void locale_check(struct locale *locale);

/* The first of a run frees that too, so free all of them together. */
void locale_free(struct locale *locale);

/* These are NULL where no input has the name. */
const struct chapel_log *locale_names(struct locale *locale);
const char *locale_file_name(struct locale *locale, int64_t number);
const char *locale_tag_name(struct locale *locale, int64_t number);
const struct chapel_function *locale_function(struct locale *locale, int64_t number);
