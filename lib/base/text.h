/* Text that came from a target is data: these keep it from acting on a terminal. */
#pragma once

#include "lib/base/bytes.h"

#define TEXT_LOCALE "C.UTF-8"
/* What to say of such a file, after its name. */
#define TEXT_HAS_NULS "holds NUL bytes, so it is UTF-16 or not text; save it as UTF-8"

/* Makes the C library decode UTF-8. Call it first in main. */
void text_init(void);

/*
 * Appends `text`, with \xNN for each byte of a control character or of invalid UTF-8.
 * The ASCII characters in `keep` pass unchanged. Returns the width in terminal columns.
 */
size_t text_escape(struct buffer *out, struct bytes text, const char *keep);

/* The same for at most `longest` bytes, cut between characters. Returns whether that is all. */
bool text_escape_start(struct buffer *out, const char *text, size_t longest, const char *keep);

/* Appends a JSON string. A byte of invalid UTF-8 becomes the four characters \xNN. */
void text_json(struct buffer *out, struct bytes text);

#define REAL_TEXT_SIZE 32
/* The shortest digits that read back as the same double, or with `single`, the same float. */
const char *text_from_real(char text[REAL_TEXT_SIZE], double value, bool single);

/* Prints "program: message" on standard error, escaped. */
void text_notice(const char *format, ...) PRINTF_LIKE(1);
/* For text that is escaped already. */
void text_notice_line(const char *line);

struct bytes text_bytes(const char *text);
bool text_starts_with(const char *text, const char *prefix); /* false for NULL */
bool text_ends_with(const char *text, const char *suffix);   /* false for NULL */
bool text_equal(const char *a, const char *b);		     /* NULL equals only NULL */
/* The lists end with NULL. Both are false for NULL. */
bool text_is_among(const char *text, const char *const *list);
bool text_starts_with_any(const char *text, const char *const *list);
/* A whole, plain decimal number from 0 to INT_MAX. */
bool text_to_int(const char *text, int *ret);
/* Without a UTF-8 byte-order mark at its start. */
struct bytes text_without_mark(struct bytes text);
/* Removes the first line and its line feed, and returns the line. */
struct bytes text_take_line(struct bytes *text);
