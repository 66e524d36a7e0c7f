#include "analyze/output/screen.h"

#include "lib/base/text.h"

#include <sys/ioctl.h>
#include <unistd.h>
#include <wchar.h>

#define USUAL_COLUMNS 80
#define USUAL_ROWS 24
#define FEWEST_COLUMNS 20
#define FEWEST_ROWS 5

struct screen screen_measure(void)
{
	const char *kind = getenv("TERM"), *refusal = getenv("NO_COLOR");
	bool is_capable = kind && *kind && !text_equal(kind, "dumb");
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size))
		return (struct screen){ 0 };
	return (struct screen){ size.ws_col ? MAX(size.ws_col, FEWEST_COLUMNS) : USUAL_COLUMNS,
				size.ws_row ? MAX(size.ws_row, FEWEST_ROWS) : USUAL_ROWS,
				is_capable, is_capable && !(refusal && *refusal) };
}

/* A style counts as one character of no width. */
static size_t next_character(const uint8_t *text, size_t size, size_t *width)
{
	const uint8_t *style_end = *text == '\033' ? memchr(text, 'm', size) : NULL;
	wchar_t wide = 0;

	*width = !style_end;
	if (style_end)
		return (size_t)(style_end + 1 - text);

	size_t length =
		*text < 0x80 ? 1 : mbrtowc(&wide, (const char *)text, size, &(mbstate_t){ 0 });

	if (wide && wcwidth(wide) >= 0)
		*width = (size_t)wcwidth(wide);
	return length <= size ? length : 1;
}

struct bytes screen_clip(struct bytes text, size_t *columns)
{
	size_t at = 0, taken = 0;

	while (at < text.size) {
		size_t width, size = next_character(text.data + at, text.size - at, &width);

		if (width > *columns - taken)
			break;
		at += size;
		taken += width;
	}
	*columns = taken;
	return (struct bytes){ text.data, at };
}

size_t screen_width(struct bytes text)
{
	size_t columns = SIZE_MAX;

	screen_clip(text, &columns);
	return columns;
}

void screen_add_styled(const struct screen *screen, struct buffer *out, const char *style,
		       struct bytes text)
{
	bool styled = style && screen->has_colour && text.size;

	buffer_add_text(out, styled ? style : "");
	buffer_add(out, text.data, text.size);
	buffer_add_text(out, styled ? STYLE_END : "");
}
