/* Turns a value into a number, a string, or JSON for anything with parts. */
#pragma once

#include "lib/debuginfo/values.h"

struct render_limits {
	size_t elements;   /* of one array */
	size_t characters; /* of one string */
	size_t parts;	   /* of the whole value */
};

struct rendering {
	enum status status; /* ok if any part of it could be read */
	enum {
		RENDERED_NOTHING,
		RENDERED_INTEGER,
		RENDERED_ADDRESS,
		RENDERED_REAL,
		RENDERED_TEXT
	} form;
	int64_t integer;
	double real;
	struct buffer text; /* reused by the next rendering; free it after the last */
	bool cut;
};

void value_render(const struct value *value, const struct render_limits *limits,
		  struct rendering *out);
const char *status_name(enum status status);
