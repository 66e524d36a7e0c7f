/* A function that can fail returns an error, or NULL. Whoever receives it frees it. */
#pragma once

#include "lib/base/alloc.h"

struct error {
	char *message;
};

struct error *error_new(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;
/* Appends the text of errno. */
struct error *error_system(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;
/* Puts context before the message. NULL passes through. */
struct error *error_wrap(struct error *error, const char *format, ...) PRINTF_LIKE(2);
void error_free(struct error *error);
/* Keeps `next`, which may be NULL, only if there is no first yet. */
void error_keep_first(struct error **first, struct error *next);
/* Prints the error to standard error and frees it. Returns the program's exit status. */
int error_report(struct error *error);

#define TRY(call)                                                                                  \
	do {                                                                                       \
		struct error *try_error = (call);                                                  \
		if (try_error)                                                                     \
			return try_error;                                                          \
	} while (0)
