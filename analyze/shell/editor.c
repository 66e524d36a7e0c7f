#include "analyze/shell/editor.h"

#include "analyze/output/screen.h"
#include "lib/base/file.h"
#include "lib/base/text.h"

#include <ctype.h>
#include <histedit.h>
#include <libgen.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#define HISTORY_SIZE 1000
#define MOST_LISTED 100

struct editor {
	EditLine *line;
	History *history;
	char *history_path; /* or NULL */
	FILE *out;
	const char *prompt;
	completer *complete;
	void *context;
	sigset_t handled; /* while a line is read */
	int signals;
	bool cancelled;
};

static struct editor *editor_of(EditLine *line)
{
	struct editor *editor;

	el_get(line, EL_CLIENTDATA, &editor);
	return editor;
}

static const char *give_prompt(EditLine *line)
{
	return editor_of(line)->prompt;
}

/* libedit's own handlers would pass a signal on to our process group, where the target may be. */
static void take_signal(struct editor *editor)
{
	struct signalfd_siginfo taken = { 0 };

	if (read(editor->signals, &taken, sizeof(taken)) < 0 || taken.ssi_signo == SIGINT) {
		editor->cancelled = true;
	} else if (taken.ssi_signo == SIGWINCH) {
		el_resize(editor->line);
	} else {
		el_set(editor->line, EL_PREP_TERM, 0);
		sigprocmask(SIG_UNBLOCK, &editor->handled, NULL);
		raise((int)taken.ssi_signo);
		sigprocmask(SIG_BLOCK, &editor->handled, NULL);
		el_set(editor->line, EL_PREP_TERM, 1);
		el_set(editor->line, EL_REFRESH);
	}
}

static int read_character(EditLine *line, wchar_t *character)
{
	struct editor *editor = editor_of(line);
	mbstate_t state = { 0 };
	char byte;

	while (!editor->cancelled) {
		struct pollfd ready[] = { { editor->signals, POLLIN }, { STDIN_FILENO, POLLIN } };

		fflush(editor->out);
		if (poll(ready, COUNT_OF(ready), -1) < 0)
			continue;
		if (ready[0].revents) {
			take_signal(editor);
			continue;
		}
		if (read(STDIN_FILENO, &byte, 1) != 1)
			return 0;

		size_t size = mbrtowc(character, &byte, 1, &state);

		if (size <= 1)
			return 1;
		if (size == (size_t)-1)
			state = (mbstate_t){ 0 };
	}
	return -1;
}

static int compare_words(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void list_matches(const struct editor *editor, text_list *matches)
{
	size_t columns = screen_measure().columns, widest = 0;
	AUTO_BUFFER text = { 0 };

	array_sort(matches, compare_words);
	array_each(match, matches)
		widest = MAX(widest, strlen(*match) + 2);
	for (size_t i = 0, width = widest; i < MIN(matches->count, MOST_LISTED); i++) {
		bool starts_line = i % MAX(columns / MAX(widest, 1), 1) == 0;

		buffer_format(&text, "%*s", (int)(starts_line ? 0 : widest - MIN(width, widest)),
			      "");
		buffer_add(&text, "\n", starts_line);
		width = text_escape(&text, text_bytes(matches->items[i]), "");
	}
	fprintf(editor->out, "%s%s\n", buffer_text(&text),
		matches->count > MOST_LISTED ? "\nand more" : "");
}

static unsigned char complete_word(EditLine *line, int key)
{
	struct editor *editor = editor_of(line);
	const LineInfo *info = el_line(line);
	AUTO_WORDS words = { 0 };
	const char *whole =
		arena_copy(&words.arena, info->buffer, (size_t)(info->lastchar - info->buffer));
	size_t end = (size_t)(info->cursor - info->buffer), start = end, common = SIZE_MAX;
	AUTO_ARRAY text_list matches = { 0 };

	(void)key;
	while (start && (isalnum((unsigned char)whole[start - 1]) || whole[start - 1] == '_' ||
			 (whole[start - 1] == '-' && *whole == '.')))
		start--;
	if (end <= strspn(whole, " ")) /* as in pasted SQL */
		return el_insertstr(line, "    ") ? CC_ERROR : CC_REFRESH;
	editor->complete(editor->context, arena_copy(&words.arena, whole, start), whole, &words);
	array_each(word, &words.list) {
		if (strncasecmp(*word, whole + start, end - start) != 0)
			continue;
		array_add(&matches, *word);
		common = MIN(common, strlen(*word));
		while (strncasecmp(*word, matches.items[0], common) != 0)
			common--;
	}
	if (!matches.count)
		return CC_ERROR;
	if (common == end - start && matches.count > 1) {
		list_matches(editor, &matches);
		return CC_REDISPLAY;
	}
	el_insertstr(line, arena_copy(&words.arena, matches.items[0] + end - start,
				      common - (end - start)));
	return CC_REFRESH;
}

static History *load_history(const char *path)
{
	History *entries = history_init();
	HistEvent event;

	history(entries, &event, H_SETSIZE, HISTORY_SIZE);
	history(entries, &event, H_SETUNIQUE, 1);
	if (path)
		history(entries, &event, H_LOAD, path);
	return entries;
}

struct editor *editor_open(completer *complete, void *context)
{
	static const int handled[] = { SIGINT, SIGWINCH, SIGTSTP, SIGTERM, SIGHUP, SIGQUIT };
	struct editor *editor = NEW(struct editor);

	*editor = (struct editor){
		.history_path = user_path("XDG_STATE_HOME", ".local/state", "panalyze/history"),
		.out = isatty(STDOUT_FILENO) ? stdout : stderr,
		.complete = complete,
		.context = context,
	};
	sigemptyset(&editor->handled);
	for (size_t i = 0; i < COUNT_OF(handled); i++)
		sigaddset(&editor->handled, handled[i]);
	editor->signals = signalfd(-1, &editor->handled, SFD_CLOEXEC);
	editor->history = load_history(editor->history_path);
	editor->line = el_init("panalyze", stdin, editor->out, stderr);
	el_set(editor->line, EL_CLIENTDATA, editor);
	el_set(editor->line, EL_EDITOR, "emacs");
	el_set(editor->line, EL_PROMPT, give_prompt);
	el_set(editor->line, EL_GETCFN, read_character);
	el_set(editor->line, EL_HIST, history, editor->history);
	el_wset(editor->line, EL_ADDFN, L"complete", L"Complete a name", complete_word);
	el_set(editor->line, EL_BIND, "^I", "complete", NULL);
	el_set(editor->line, EL_BIND, "^R", "em-inc-search-prev", NULL);
	el_set(editor->line, EL_BIND, "^W", "ed-delete-prev-word", NULL);
	el_set(editor->line, EL_BIND, "\\e[3~", "ed-delete-next-char", NULL);
	el_source(editor->line, NULL);
	return editor;
}

void editor_close(struct editor *editor)
{
	el_end(editor->line);
	history_end(editor->history);
	close_pointee(&editor->signals);
	free(editor->history_path);
	free(editor);
}

enum reading editor_read(struct editor *editor, const char *prompt, const char **line)
{
	sigset_t before;

	editor->prompt = prompt;
	editor->cancelled = false;
	sigprocmask(SIG_BLOCK, &editor->handled, &before);
	el_resize(editor->line);
	el_set(editor->line, EL_PREP_TERM, 1); /* before the prompt invites a key */
	*line = el_gets(editor->line, &(int){ 0 });
	el_set(editor->line, EL_PREP_TERM, 0);
	sigprocmask(SIG_SETMASK, &before, NULL);
	if (!*line)
		fputc('\n', editor->out);
	fflush(editor->out);
	return editor->cancelled ? READ_CANCELLED : *line ? READ_LINE : READ_END;
}

/* The file is read again, since another shell may have added to it. libedit makes it private. */
void editor_remember(struct editor *editor, const char *entry)
{
	HistEvent event;

	history(editor->history, &event, H_ENTER, entry);
	if (!editor->history_path)
		return;

	History *saved = load_history(editor->history_path);

	AUTO_FREE char *path = must_copy(editor->history_path);

	file_make_folders(dirname(path), S_IRWXU);
	history(saved, &event, H_ENTER, entry);
	if (history(saved, &event, H_SAVE, editor->history_path) < 0) {
		text_notice("the history is not saved: %s: %m", editor->history_path);
		free(editor->history_path);
		editor->history_path = NULL;
	}
	history_end(saved);
}
