/* One line of a VisualDebug log, in formats 1.1 to 1.4. */
#pragma once

#include "lib/snapshot/snapshot.h"

#define CHAPEL_MAGIC "ChplVdebug:"
#define CHAPEL_NEWEST_MINOR 4
#define CHAPEL_MOST_LOCALES (1 << 20)
#define CHAPEL_MICROSECONDS 1000000

/* The commonest come first. Gets and puts alternate, and code compares by this order. */
enum chapel_kind {
	CHAPEL_GET,
	CHAPEL_PUT,

	CHAPEL_NONBLOCKING_GET,
	CHAPEL_NONBLOCKING_PUT,
	CHAPEL_STRIDED_GET,
	CHAPEL_STRIDED_PUT,
	CHAPEL_FORK,
	CHAPEL_NONBLOCKING_FORK,
	CHAPEL_FAST_FORK,
	CHAPEL_FAST_ON, /* the same, as formats 1.2 and 1.3 spell it */
	CHAPEL_TASK,
	CHAPEL_TASK_BEGIN,
	CHAPEL_TASK_END,
	CHAPEL_MARK,
	CHAPEL_TAG,
	CHAPEL_PAUSE,
	CHAPEL_END,
	CHAPEL_HEADER,
	CHAPEL_TAG_NAME, /* these give names, and no event */
	CHAPEL_FILE_NAME,
	CHAPEL_FUNCTION_NAME,
	CHAPEL_FILE_COUNT,
	CHAPEL_FUNCTION_COUNT,
	CHAPEL_HOME,
	CHAPEL_DIRECTORY,
	CHAPEL_GENERATED_CODE,
	CHAPEL_MALFORMED,
};

enum chapel_field {
	CH_NONE,
	/* Integers. */
	CH_LOCALE,
	CH_LOCALE_COUNT,
	CH_PEER,
	CH_SUBLOCALE,
	CH_TASK,
	CH_PARENT,
	CH_TAG,
	CH_FUNCTION,
	CH_FILE,
	CH_LINE,
	CH_ELEMENT_SIZE,
	CH_LENGTH,
	CH_TYPE,
	CH_COMM_ID,
	CH_OTHER,
	/* Words, by their offsets in the line. */
	CH_LOCAL_ADDRESS,
	CH_REMOTE_ADDRESS,
	CH_PLACEMENT,
	CH_RUN,
	CH_LABEL,
	/* Decimals, in millionths. */
	CH_TIME,
	CH_USER_TIME,
	CH_SYSTEM_TIME,
	CH_VERSION,
	CH_NAME, /* the rest of the line, by its offset */
	CH_FIELD_COUNT,
};

struct chapel_record {
	enum chapel_kind kind;
	struct bytes line;
	uint32_t present; /* a bit for each field */
	int64_t fields[CH_FIELD_COUNT];
};

/* `minor` is the 4 of format 1.4. The line must come from lines.h, which pads it. */
void chapel_record_parse(struct bytes line, int minor, struct chapel_record *ret);
/* By its first word alone. */
enum chapel_kind chapel_line_kind(struct bytes line);
/* As the log spells it; NULL for a malformed line. */
const char *chapel_kind_name(enum chapel_kind kind);

static inline bool chapel_record_has(const struct chapel_record *record, enum chapel_field field)
{
	return record->present >> field & 1;
}

/* A word or name that the record has. */
struct bytes chapel_record_text(const struct chapel_record *record, enum chapel_field field);
