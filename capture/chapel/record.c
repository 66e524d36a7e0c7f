/* Logs run to gigabytes, so this reads many bytes at a time. A line's end stops every field. */
#include "capture/chapel/record.h"

#include "capture/chapel/gaps.h"

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))
#define LATEST_SECOND (UINT64_C(1) << 34)
#define MAY_END CH_FIELD_COUNT /* in a layout: some releases write no more */

/* clang-format off */
#define LAYOUT(...) (const uint8_t[]){ __VA_ARGS__, CH_NONE }
#define ALWAYS(...) { LAYOUT(__VA_ARGS__), LAYOUT(__VA_ARGS__), LAYOUT(__VA_ARGS__), LAYOUT(__VA_ARGS__) }
#define CLOCKS CH_TIME, CH_USER_TIME, CH_SYSTEM_TIME
#define OF_TASK CH_TIME, CH_LOCALE, CH_TASK
#define ENDS CH_TIME, CH_LOCALE, CH_PEER, CH_TASK, CH_LOCAL_ADDRESS, CH_REMOTE_ADDRESS, CH_ELEMENT_SIZE
#define SINCE_1_3 \
	LAYOUT(ENDS, CH_TYPE, CH_LENGTH, CH_COMM_ID, CH_LINE, CH_FILE), \
	LAYOUT(ENDS, CH_LENGTH, CH_COMM_ID, CH_LINE, CH_FILE)
#define PLAIN { LAYOUT(ENDS, CH_TYPE, CH_LENGTH, CH_LINE, CH_NAME), \
	LAYOUT(ENDS, CH_TYPE, CH_LENGTH, CH_LINE, CH_FILE), SINCE_1_3 }
#define STRIDED { LAYOUT(ENDS, CH_TYPE, CH_LINE, CH_NAME), \
	LAYOUT(CH_TIME, CH_LOCALE, CH_PEER, CH_TASK, CH_LOCAL_ADDRESS, CH_REMOTE_ADDRESS, CH_OTHER, \
	       CH_ELEMENT_SIZE, CH_TYPE, CH_LINE, CH_FILE), SINCE_1_3 }
#define FORK ALWAYS(CH_TIME, CH_LOCALE, CH_PEER, CH_SUBLOCALE, CH_FUNCTION, CH_LOCAL_ADDRESS, CH_LENGTH, \
	CH_TASK, MAY_END, CH_LINE, CH_FILE)
#define CREATION OF_TASK, CH_PARENT, CH_PLACEMENT, CH_LINE
#define NUMBERED_CREATION LAYOUT(CREATION, CH_FILE, MAY_END, CH_FUNCTION)

static const struct kind {
	char name[16];
	const uint8_t *layouts[CHAPEL_NEWEST_MINOR]; /* for formats 1.1 to 1.4 */
} kinds[] = {
	[CHAPEL_GET] = { "get", PLAIN },
	[CHAPEL_PUT] = { "put", PLAIN },
	[CHAPEL_NONBLOCKING_GET] = { "nb_get", PLAIN },
	[CHAPEL_NONBLOCKING_PUT] = { "nb_put", PLAIN },
	[CHAPEL_STRIDED_GET] = { "st_get", STRIDED },
	[CHAPEL_STRIDED_PUT] = { "st_put", STRIDED },
	[CHAPEL_FORK] = { "fork", FORK },
	[CHAPEL_NONBLOCKING_FORK] = { "fork_nb", FORK },
	[CHAPEL_FAST_FORK] = { "f_fork", FORK },
	[CHAPEL_FAST_ON] = { "f_executeOn", FORK },
	[CHAPEL_TASK] = { "task", { LAYOUT(CREATION, CH_NAME), NUMBERED_CREATION, NUMBERED_CREATION, NUMBERED_CREATION } },
	[CHAPEL_TASK_BEGIN] = { "Btask", ALWAYS(OF_TASK) },
	[CHAPEL_TASK_END] = { "Etask", ALWAYS(OF_TASK) },
	[CHAPEL_MARK] = { "VdbMark", ALWAYS(OF_TASK) },
	[CHAPEL_TAG] = { "Tag", ALWAYS(CLOCKS, CH_LOCALE, CH_TASK, CH_TAG, MAY_END, CH_NAME) },
	[CHAPEL_PAUSE] = { "Pause", ALWAYS(CLOCKS, CH_LOCALE, CH_TASK, CH_TAG) },
	[CHAPEL_END] = { "End", ALWAYS(CLOCKS, CH_LOCALE, CH_TASK) },
	[CHAPEL_HEADER] = { "ChplVdebug", ALWAYS(CH_LABEL, CH_VERSION, CH_LABEL, CH_LOCALE_COUNT, CH_LABEL, CH_LOCALE,
						 CH_LABEL, CH_TASK, CH_LABEL, CH_RUN, CLOCKS) },
	[CHAPEL_TAG_NAME] = { "tname", ALWAYS(CH_TAG, CH_NAME) },
	[CHAPEL_FILE_NAME] = { "fname", ALWAYS(CH_FILE, CH_NAME) },
	[CHAPEL_FUNCTION_NAME] = { "FIDname", ALWAYS(CH_FUNCTION, CH_LINE, CH_FILE, CH_NAME) },
	[CHAPEL_FILE_COUNT] = { "Tablesize", ALWAYS(CH_OTHER) },
	[CHAPEL_FUNCTION_COUNT] = { "FIDNsize", ALWAYS(CH_OTHER) },
	[CHAPEL_HOME] = { "CHPL_HOME", ALWAYS(CH_NAME) },
	[CHAPEL_DIRECTORY] = { "DIR", ALWAYS(CH_NAME) },
	[CHAPEL_GENERATED_CODE] = { "SAVEC", ALWAYS(CH_NAME) },
};
/* clang-format on */

static const uint64_t powers_of_ten[] = { 1,	  10,	   100,	     1000,     10000,
					  100000, 1000000, 10000000, 100000000 };

const char *chapel_kind_name(enum chapel_kind kind)
{
	return kind == CHAPEL_MALFORMED ? NULL : kinds[kind].name;
}

static uint64_t eight_bytes(const void *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	return word;
}

static const uint8_t *skip_word(const uint8_t *at)
{
	while (!gaps_in_16(at))
		at += 16;
	return at + __builtin_ctzll(gaps_in_16(at));
}

/* Where the next words end. Knowing that at once lets the CPU convert them side by side. */
struct gaps {
	const uint8_t *base;
	uint64_t bits;
};

static const uint8_t *end_of_word(struct gaps *gaps, const uint8_t *word)
{
	if (!gaps->bits)
		*gaps = (struct gaps){ word, gaps_in_16(word) | gaps_in_16(word + 16) << 16 |
						     gaps_in_16(word + 32) << 32 |
						     gaps_in_16(word + 48) << 48 };
	if (!gaps->bits)
		return skip_word(word);

	const uint8_t *end = gaps->base + __builtin_ctzll(gaps->bits);

	gaps->bits &= gaps->bits - 1;
	return end;
}

/* The next two take characters from which '0' is gone. This sets the top bit of the first bad one.
 */
static uint64_t non_digits(uint64_t digits)
{
	return ((digits + EACH_BYTE(0x80 - 10)) | digits) & EACH_BYTE(0x80);
}

static uint64_t value_of_digits(uint64_t digits)
{
	digits = digits * (10 << 8 | 1) >> 8 & UINT64_C(0x00ff00ff00ff00ff);
	digits = digits * (100 << 16 | 1) >> 16 & UINT64_C(0x0000ffff0000ffff);
	return digits * (UINT64_C(10000) << 32 | 1) >> 32;
}

/* Reads up to eight, and returns how many there were. */
static unsigned read_digits(const uint8_t *at, uint64_t *ret)
{
	uint64_t digits = eight_bytes(at) ^ EACH_BYTE('0'), bad = non_digits(digits);
	unsigned count = bad ? (unsigned)__builtin_ctzll(bad) / 8 : 8;

	*ret = count ? value_of_digits(digits << (64 - 8 * count)) : 0;
	return count;
}

/* These return where the field ends, or NULL. */
static const uint8_t *read_unsigned(const uint8_t *at, uint64_t *ret)
{
	unsigned count = read_digits(at, ret);

	if (!count)
		return NULL;
	for (uint64_t more; count == 8;) {
		count = read_digits(at += 8, &more);
		if (__builtin_mul_overflow(*ret, powers_of_ten[count], ret) ||
		    __builtin_add_overflow(*ret, more, ret))
			return NULL;
	}
	return at + count;
}

static const uint8_t *read_integer(const uint8_t *at, const uint8_t *end, uint64_t *ret)
{
	size_t length = (size_t)(end - at);

	if (length - 1 < 8) {
		uint64_t digits = (eight_bytes(at) ^ EACH_BYTE('0')) << (64 - 8 * length);

		*ret = value_of_digits(digits);
		if (!non_digits(digits))
			return end;
	}

	bool negative = *at == '-';

	if (read_unsigned(at + negative, ret) != end)
		return NULL;
	*ret = negative ? -*ret : *ret;
	return end;
}

static const uint8_t *read_decimal(const uint8_t *at, uint64_t *ret)
{
	uint64_t whole, fraction;

	at = read_unsigned(at, &whole);
	if (!at || *at != '.' || whole >= LATEST_SECOND)
		return NULL;

	unsigned count = read_digits(at + 1, &fraction);

	if (!count || count > 6)
		return NULL;
	*ret = whole * CHAPEL_MICROSECONDS + fraction * powers_of_ten[6 - count];
	return at + 1 + count;
}

static enum chapel_kind find_kind(const uint8_t *word, size_t length)
{
	enum chapel_kind kind = 0;
	uint64_t start = low_bits(eight_bytes(word), 8 * (unsigned)MIN(length, 8));

	while (kind < CHAPEL_MALFORMED && eight_bytes(kinds[kind].name) != start)
		kind++;
	if (length >= 8 && kind < CHAPEL_MALFORMED &&
	    (length != strlen(kinds[kind].name) || memcmp(word, kinds[kind].name, length) != 0))
		return CHAPEL_MALFORMED;
	return kind;
}

/* Unrolled, so that a constant layout leaves only its own work. */
static bool read_fields(const uint8_t *at, const uint8_t *layout, struct chapel_record *ret)
{
	const uint8_t *start = ret->line.data, *end = start + ret->line.size;
	struct gaps gaps = { 0 };
	uint32_t present = 0;

#pragma GCC unroll 16
	for (int i = 0; i < 16; i++) {
		unsigned field = layout[i];
		uint64_t value = (uint64_t)(at + 1 - start);

		if (!field || (field == MAY_END && at == end))
			break;
		if (field == MAY_END)
			continue;
		if (field == CH_NAME) {
			value = MIN(value, ret->line.size);
			at = end;
		} else if (at == end || *at != ' ') {
			return false;
		} else if (field >= CH_TIME) {
			at = read_decimal(at + 1, &value);
			gaps.bits = 0;
		} else if (field >= CH_LOCAL_ADDRESS) {
			at = end_of_word(&gaps, at + 1);
		} else {
			at = read_integer(at + 1, end_of_word(&gaps, at + 1), &value);
		}
		if (!at)
			return false;
		ret->fields[field] = (int64_t)value;
		present |= 1U << field;
	}
	ret->present = present;
	return at == end;
}

static bool read_layout(const uint8_t *at, int minor, struct chapel_record *ret)
{
	if (minor == CHAPEL_NEWEST_MINOR && ret->kind <= CHAPEL_STRIDED_PUT)
		return read_fields(at, kinds[CHAPEL_GET].layouts[CHAPEL_NEWEST_MINOR - 1], ret);
	return read_fields(at, kinds[ret->kind].layouts[minor - 1], ret);
}

static enum chapel_kind kind_before(const uint8_t *fields, struct bytes line)
{
	return fields > line.data && fields[-1] == ':'
		       ? find_kind(line.data, (size_t)(fields - 1 - line.data))
		       : CHAPEL_MALFORMED;
}

enum chapel_kind chapel_line_kind(struct bytes line)
{
	return kind_before(skip_word(line.data), line);
}

__attribute__((flatten)) void chapel_record_parse(struct bytes line, int minor,
						  struct chapel_record *ret)
{
	const uint8_t *fields = skip_word(line.data);

	ret->line = line;
	ret->kind = kind_before(fields, line);
	if (ret->kind != CHAPEL_MALFORMED && read_layout(fields, minor, ret))
		return;
	ret->kind = CHAPEL_MALFORMED;
	ret->present = 0;
}

struct bytes chapel_record_text(const struct chapel_record *record, enum chapel_field field)
{
	const uint8_t *start = record->line.data + record->fields[field];
	const uint8_t *end =
		field == CH_NAME ? record->line.data + record->line.size : skip_word(start);

	return (struct bytes){ start, (size_t)(end - start) };
}
