/* The terminal on standard output. */
#pragma once

#include "lib/base/bytes.h"

#define STYLE_BOLD "\033[1m"
#define STYLE_FAINT "\033[2m"
#define STYLE_ALARM "\033[1;31m"
#define STYLE_END "\033[m"

struct screen {
	size_t columns, rows; /* 0 if there is no terminal */
	bool moves_cursor, has_colour;
};

struct screen screen_measure(void);
/* The start of escaped text that takes at most `*columns`, which is then set to what it takes. */
struct bytes screen_clip(struct bytes text, size_t *columns);
size_t screen_width(struct bytes text);
/* `style` may be NULL. */
void screen_add_styled(const struct screen *screen, struct buffer *out, const char *style,
		       struct bytes text);
