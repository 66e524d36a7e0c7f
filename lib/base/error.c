#include "lib/base/error.h"

#include "lib/base/text.h"

#include <errno.h>
#include <string.h>

static struct error *error_owning(char *message)
{
	struct error *error = NEW(struct error);

	error->message = message;
	return error;
}

struct error *error_new(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *message = must_vformat(format, arguments);
	va_end(arguments);
	return error_owning(message);
}

static const char *cure_for(int cause)
{
	switch (cause) {
	case ENOSPC:
	case EDQUOT:
		return "; the disk or quota is full: free some space, or write elsewhere";
	case EFBIG:
		return "; raise the limit with ulimit -f, or write elsewhere";
	case EMFILE:
		return "; raise the limit with ulimit -n";
	default:
		return "";
	}
}

struct error *error_system(const char *format, ...)
{
	int cause = errno;
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *action = must_vformat(format, arguments);
	va_end(arguments);
	return error_new("%s: %s%s", action, strerror(cause), cure_for(cause));
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
	va_list arguments;

	if (!error)
		return NULL;
	va_start(arguments, format);
	AUTO_FREE char *context = must_vformat(format, arguments);
	va_end(arguments);
	AUTO_FREE char *cause = error->message;
	error->message = must_format("%s: %s", context, cause);
	return error;
}

void error_free(struct error *error)
{
	if (error)
		free(error->message);
	free(error);
}

void error_keep_first(struct error **first, struct error *next)
{
	if (*first)
		error_free(next);
	else
		*first = next;
}

int error_report(struct error *error)
{
	if (!error)
		return EXIT_SUCCESS;
	text_notice("%s", error->message);
	error_free(error);
	return EXIT_FAILURE;
}
