#include "capture/chapel/header.h"

#include "capture/chapel/lines.h"
#include "capture/chapel/record.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <ctype.h>

#define TENTH (CHAPEL_MICROSECONDS / 10)
#define PEEK_SIZE 256
#define MARKS_AND_LINE_ENDS "\xef\xbb\xbf\xff\xfe\r\n"

struct dump chapel_dump_open(const char *path, const char *format)
{
	struct dump dump = { format };
	int fd = file_open_regular(path, &dump.size);

	dump.source = fd < 0 ? NULL : source_from_fd(fd);
	return dump;
}

void chapel_dump_close(struct dump *dump)
{
	struct source *source = (struct source *)dump->source;

	if (source)
		source->destroy(source);
	dump->source = NULL;
}

void chapel_dump_keep(struct dump *dump, struct snapshot *snapshot)
{
	array_push(&snapshot->dumps, *dump);
	array_add(&snapshot->sources, (struct source *)dump->source);
	dump->source = NULL;
}

struct start {
	char text[PEEK_SIZE + 1];
	bool is_wide;
};

/* Leaves out NULs, so that a log in UTF-16 is known for what it is. */
static struct start peek(const struct dump *dump)
{
	char bytes[PEEK_SIZE];
	size_t size =
		source_read(dump->source, bytes, to_size(MIN(PEEK_SIZE, dump->size)), dump->offset);
	struct start start = { "", memchr(bytes, '\0', MIN(size, strlen(CHAPEL_MAGIC))) != NULL };

	for (size_t from = 0, to = 0; from < size; from++)
		if (bytes[from])
			start.text[to++] = bytes[from];
	return start;
}

bool chapel_is_log(const struct dump *dump)
{
	struct start start = peek(dump);

	return text_starts_with(start.text + strspn(start.text, MARKS_AND_LINE_ENDS), CHAPEL_MAGIC);
}

static struct error *check_text(const struct dump *dump)
{
	struct start start = peek(dump);

	if (start.is_wide)
		return error_new("it " TEXT_HAS_NULS);
	if (strchr(start.text, '\r') && !strchr(start.text, '\n'))
		return error_new("its lines end in CR alone; save it with LF or CRLF");
	return NULL;
}

struct error *chapel_header_read(const struct dump *dump, struct chapel_header *ret)
{
	AUTO_LINES lines = { dump };
	struct chapel_record record;
	struct bytes line;

	if (!dump->size)
		return error_new("it is empty");
	if (!chapel_is_log(dump))
		return error_new("it does not start with " CHAPEL_MAGIC);
	TRY(check_text(dump));
	if (!chapel_lines_next(&lines, &line))
		return error_new("its first line is cut");
	chapel_record_parse(line, CHAPEL_NEWEST_MINOR, &record);
	if (record.kind != CHAPEL_HEADER)
		return error_new("its first line is damaged, or older than VisualDebug format 1.1");

	int64_t tenths = record.fields[CH_VERSION] / TENTH, locale = record.fields[CH_LOCALE],
		count = record.fields[CH_LOCALE_COUNT];
	struct bytes run = chapel_record_text(&record, CH_RUN);

	if (tenths <= 10 || tenths > 10 + CHAPEL_NEWEST_MINOR || record.fields[CH_VERSION] % TENTH)
		return error_new("it has VisualDebug format %g, and this release reads 1.1 to 1.%d",
				 (double)record.fields[CH_VERSION] / CHAPEL_MICROSECONDS,
				 CHAPEL_NEWEST_MINOR);
	if (count > CHAPEL_MOST_LOCALES)
		return error_new("it claims over %d locales", CHAPEL_MOST_LOCALES);
	if (locale < 0 || locale >= count || run.size >= sizeof(ret->run))
		return error_new("its first line is damaged");
	*ret = (struct chapel_header){ (int)tenths - 10, (uint32_t)locale, (uint32_t)count,
				       .time = record.fields[CH_TIME] };
	memcpy(ret->run, run.data, run.size);
	return NULL;
}

bool chapel_same_run(const struct chapel_header *a, const struct chapel_header *b)
{
	return a->minor == b->minor && a->locale_count == b->locale_count &&
	       !strcmp(a->run, b->run);
}

size_t chapel_path_stem(const char *path)
{
	size_t length = strlen(path);

	while (length && isdigit((unsigned char)path[length - 1]))
		length--;
	return length && path[length] && path[length - 1] == '-' ? length : 0;
}
