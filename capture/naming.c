#include "capture/naming.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/snapshot/packing.h"
#include "lib/snapshot/rank.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

static void add_time(struct buffer *name, const struct snapshot *snapshot)
{
	time_t seconds = (time_t)(snapshot_host(snapshot)->taken_at.value / SECOND);
	char text[32];

	buffer_add(name, text, strftime(text, sizeof(text), "%Y%m%dT%H%M%SZ", gmtime(&seconds)));
}

static void expand(struct buffer *name, char letter, const struct snapshot *snapshot)
{
	if (letter == 'p' || (letter == 'r' && !snapshot->rank.known))
		buffer_format(name, "%" PRIu64, snapshot->pid.value);
	else if (letter == 'r')
		buffer_format(name, "%" PRIu64, snapshot->rank.value);
	else if (letter == 'h')
		buffer_add_text(name, snapshot->host ?: "unknown");
	else if (letter == 't')
		add_time(name, snapshot);
	else
		buffer_add_text(name, "%");
}

struct error *output_name(const char *pattern, const struct snapshot *snapshot, char **ret)
{
	AUTO_BUFFER name = { 0 };

	for (const char *next = pattern; *next; next++) {
		if (*next != '%')
			buffer_add(&name, next, 1);
		else if (!*++next || !strchr("prht%", *next))
			return error_new("-o knows only %%p, %%r, %%h, %%t and %%%%: %s", pattern);
		else if (snapshot)
			expand(&name, *next, snapshot);
	}
	*ret = must_copy(buffer_text(&name));
	return NULL;
}

bool names_stream(const char *pattern)
{
	struct stat status;

	return text_equal(pattern, "-") || text_equal(pattern, "/dev/stdout") ||
	       (!strchr(pattern, '%') && !stat(pattern, &status) && !S_ISREG(status.st_mode));
}

/* Puts the tag before the name's suffixes; to free. */
static char *tagged(const char *name, const char *tag)
{
	const struct codec *codec = codec_for_name(name);
	size_t at = strlen(name) - (codec ? strlen(codec->suffix) : 0), core = strlen(".core");

	at -= at >= core && text_starts_with(name + at - core, ".core") ? core : 0;
	return must_format("%.*s%s%s", (int)at, name, tag, name + at);
}

char *output_pattern_apart(const char *pattern, const struct snapshot *process)
{
	bool is_apart = !rank_has_siblings(process) || names_stream(pattern);

	for (const char *next = pattern; (next = strchr(next, '%')) && next[1]; next += 2)
		is_apart |= next[1] == 'r' || next[1] == 'p';
	return is_apart ? must_copy(pattern) : tagged(pattern, ".%r");
}

char *output_variant(const char *path, unsigned number)
{
	AUTO_FREE char *tag = must_format("-%u", number);

	return tagged(path, number > 1 ? tag : "");
}

char *output_in_series(const char *path, unsigned number)
{
	AUTO_FREE char *tag = must_format("." SERIES_NUMBER, number);

	return tagged(path, tag);
}
