/* Parses the records of GDB's machine interface. */
#pragma once

#include "lib/base/error.h"
#include "lib/snapshot/snapshot.h"

struct mi_value {
	enum { MI_TEXT, MI_TUPLE, MI_LIST } kind;
	const char *name; /* NULL for a list's plain item */
	const char *text; /* NULL unless it is text */
	size_t size;	  /* of the text, which may hold NULs; or the number of items */
	const struct mi_value *first, *next;
};

struct mi_record {
	/* ^ a result; * + = a notice; ~ @ & text; 0 for a prompt, or any line that is not MI. */
	char type;
	struct maybe token;
	const char *class;     /* such as done, error or stopped */
	struct mi_value value; /* a tuple of the results, or the text */
};

struct error *mi_parse(const char *line, struct arena *arena, struct mi_record *ret);
/* Appends the text as a quoted argument of a command. */
void mi_quote(struct buffer *out, const char *text);

/* These take NULL, and give NULL or unknown for what is absent or of another kind. */

/* The first item of that name. */
const struct mi_value *mi_field(const struct mi_value *value, const char *name);
const char *mi_text(const struct mi_value *value, const char *name);
/* Decimal, or hexadecimal after 0x. */
struct maybe mi_number(const struct mi_value *value, const char *name);

static inline const struct mi_value *mi_first(const struct mi_value *value)
{
	return value ? value->first : NULL;
}

#define mi_each(item, value)                                                                       \
	for (const struct mi_value *item = mi_first(value); item; item = item->next)
