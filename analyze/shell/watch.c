/* No mode of the terminal is changed, so it is in order however the program ends. */
#include "analyze/shell/watch.h"

#include "analyze/shell/live.h"
#include "capture/waiting.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define CURSOR_HOME "\033[H"
#define ERASE_REST_OF_LINE "\033[K"
#define ERASE_BELOW "\033[J"

struct watch {
	struct session *session;
	const struct script *script;
	const char *asked;
	struct series series;
	bool has_ended;	      /* one of several processes, which the series would outlast */
	bool has_one_heading; /* so that the rounds can make one CSV file */
	size_t unreadable;    /* in the first round; later, ranks may simply be ending */
};

/* Each round starts with none of the tables that the last one made. */
static struct error *query(struct watch *watch, struct printer *printer)
{
	sqlite3 *database = watch->session->database;

	sqlite3_exec(database, "savepoint round", NULL, NULL, NULL);

	struct error *error = script_print(watch->script, database, printer);

	sqlite3_exec(database, "rollback", NULL, NULL, NULL);
	error_keep_first(&error, session_report(watch->session));
	return error;
}

static struct error *open_again(struct watch *watch)
{
	TRY(live_open(watch->session, &watch->series, watch->asked));
	if (watch->series.taken == 1)
		watch->unreadable = watch->session->unreadable;
	return session_has_inputs(watch->session) ? NULL : error_new("there is nothing to watch");
}

static void add_title(const struct watch *watch, struct buffer *out)
{
	AUTO_FREE char *now = time_of_day();

	buffer_format(out, "-- %s, every %g s\n", now, (double)watch->series.every / SECOND);
}

static struct error *append_round(struct watch *watch)
{
	struct printer printer = session_printer(watch->session, watch->script);

	TRY(open_again(watch));
	if (printer.format == FORMAT_TABLE) {
		buffer_add(&printer.out, "\n", watch->series.taken > 1);
		add_title(watch, &printer.out);
	}
	printer.without_heading = printer.format == FORMAT_CSV && watch->has_one_heading;
	printer.repeats_top = false;
	TRY(query(watch, &printer));
	watch->has_one_heading |= printer.results == 1 && !printer.brief;
	return NULL;
}

/* Takes lines off `text` while the frame has `room`; a long one takes several. */
static void add_lines(struct buffer *frame, struct bytes *text, const struct screen *screen,
		      size_t *room)
{
	for (; text->size && *room; --*room) {
		size_t width = screen->columns;
		struct bytes rest = *text, line = text_take_line(&rest);
		struct bytes shown = screen_clip(line, &width);

		buffer_add(frame, shown.data, shown.size);
		buffer_add_text(frame, width < screen->columns ? ERASE_REST_OF_LINE "\n" : "\n");
		*text = shown.size == line.size ? rest
						: (struct bytes){ text->data + shown.size,
								  text->size - shown.size };
	}
}

static struct error *draw(const struct watch *watch, const struct screen *screen,
			  struct bytes results, struct bytes notices)
{
	struct bytes cut = text_bytes("-- more than the screen holds");
	struct printer printer = { FORMAT_TABLE };
	AUTO_BUFFER bottom = { 0 };
	size_t share = screen->rows / 3, room = share;

	add_lines(&bottom, &notices, screen, &room);
	room += screen->rows - share - 2;
	/* What was on the screen scrolls away, and is not lost. */
	for (size_t i = 1; watch->series.taken == 1 && i < screen->rows; i++)
		buffer_add_text(&printer.out, "\n");
	buffer_add_text(&printer.out, CURSOR_HOME);
	add_lines(&printer.out, &results, screen, &room);
	add_lines(&printer.out, &cut, screen, &(size_t){ results.size > 0 });
	buffer_add(&printer.out, bottom.data, bottom.size);
	buffer_add_text(&printer.out, ERASE_BELOW);
	return printer_finish(&printer, true);
}

/* Notices would tear the picture, so they become part of it. */
static struct error *redraw_round(struct watch *watch)
{
	AUTO_CLOSE real = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	AUTO_CLOSE collected = isatty(STDERR_FILENO) ? memfd_create("notices", MFD_CLOEXEC) : -1;
	AUTO_BUFFER results = { 0 }, notices = { 0 };
	struct printer printer = session_printer(watch->session, watch->script);

	printer.into = &results;
	printer.most_rows = printer.screen.rows;
	printer.repeats_top = false;
	add_title(watch, &results);
	if (collected >= 0)
		dup2(collected, STDERR_FILENO);

	struct error *error = open_again(watch) ?: query(watch, &printer);

	if (collected >= 0 && dup2(real, STDERR_FILENO) >= 0 && !lseek(collected, 0, SEEK_SET))
		file_read_rest(collected, &notices);
	if (error) {
		fputs(buffer_text(&notices), stderr);
		return error;
	}
	return draw(watch, &printer.screen, (struct bytes){ results.data, results.size },
		    (struct bytes){ notices.data, notices.size });
}

static struct error *take_round(void *context)
{
	struct watch *watch = context;
	struct error *error =
		screen_measure().moves_cursor ? redraw_round(watch) : append_round(watch);

	watch->has_ended = error && watch->series.taken > 1 &&
			   live_has_ended(watch->session->options, &watch->series);
	return error;
}

struct error *watch_run(struct session *session, const struct script *script, const char *asked)
{
	struct watch watch = { session, script, asked, { session->options->watch } };
	struct error *error = live_follow(session->options, &watch.series)
				      ?: series_run(&watch.series, take_round, &watch);

	series_free(&watch.series);
	interruption_take_effect();
	session->unreadable = watch.unreadable;
	if (!error || !watch.has_ended)
		return error;
	error_report(error);
	return NULL;
}
