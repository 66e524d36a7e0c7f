#include "analyze/shell/shell.h"

#include "analyze/named.h"
#include "analyze/shell/commands.h"
#include "analyze/shell/editor.h"
#include "lib/base/text.h"

#include <unistd.h>

#define BLANKS " \t\r\n"

struct shell {
	struct runner runner;
	struct editor *editor; /* NULL for piped input */
	char *piped;
	size_t piped_capacity;
	struct buffer statement; /* so far */
	size_t failures;
};

static bool ends_with_word(const char *text, const char *word)
{
	size_t size = strlen(text), length = strlen(word);

	while (size && strchr(BLANKS, text[size - 1]))
		size--;
	return size >= length && !strncasecmp(text + size - length, word, length) &&
	       (size == length || strchr(BLANKS, text[size - length - 1]));
}

static void complete(void *context, const char *before, const char *line, struct words *out)
{
	static const char *const keywords[] = { "select", "from",  "where", "join",   "using",
						"group",  "order", "limit", "having", "distinct" };
	struct shell *shell = context;
	sqlite3 *database = shell->runner.session->database;
	AUTO_FREE char *sql = must_format("%s%s", buffer_text(&shell->statement), line);

	if (!shell->statement.size && *before == '.')
		return command_complete(&shell->runner, before + 1, out);
	if (ends_with_word(before, "from") || ends_with_word(before, "join"))
		return words_add_tables(out, database);
	words_add_columns(out, database, sql);
	if (text_ends_with(before, "."))
		return;
	words_add_tables(out, database);
	words_add_functions(out, database);
	for (size_t i = 0; i < COUNT_OF(keywords); i++)
		words_add(out, keywords[i]);
}

static enum reading read_line(struct shell *shell, const char **line)
{
	if (shell->editor)
		return editor_read(shell->editor,
				   shell->statement.size ? "     ...> " : "panalyze> ", line);

	ssize_t size = getline(&shell->piped, &shell->piped_capacity, stdin);

	if (size < 0)
		return READ_END;
	if (error_report(sql_tidy(shell->piped, (size_t)size, "the input"))) {
		shell->failures++;
		shell->statement.size = 0;
		return READ_END;
	}
	*line = (const char *)text_without_mark(text_bytes(shell->piped)).data;
	return READ_LINE;
}

/* Whether it is only blanks and whole comments. */
static bool is_blank(const char *sql)
{
	for (;;) {
		sql += strspn(sql, BLANKS ";");
		if (text_starts_with(sql, "--"))
			sql += strcspn(sql, "\n");
		else if (text_starts_with(sql, "/*") && strstr(sql + 2, "*/"))
			sql = strstr(sql + 2, "*/") + 2;
		else
			return !*sql;
	}
}

/* With or without its dot, for those who do not know the way out. */
static const char *command_in(const char *text)
{
	static const char *const bare[] = {
		"help", "help;", "quit", "quit;", "exit", "exit;", NULL
	};

	return *text == '.' ? text + 1 : text_is_among(text, bare) ? text : NULL;
}

/* Runs what has been typed, if that is complete or no more will come. */
static void consider(struct shell *shell, bool is_last)
{
	AUTO_FREE char *whole = must_copy(buffer_text(&shell->statement));
	char *text = whole + strspn(whole, BLANKS);

	for (size_t size = strlen(text); size && strchr(BLANKS, text[size - 1]);)
		text[--size] = '\0';

	const char *command = command_in(text);

	if (!command && !is_last && !is_blank(text) && !sqlite3_complete(text))
		return;
	shell->statement.size = 0;
	if (is_blank(text))
		return;
	if (shell->editor)
		editor_remember(shell->editor, text);
	shell->failures += (size_t)error_report(
		command ? command_run(&shell->runner, command)
			: runner_query(&shell->runner, &(struct script){ text }));
}

static void converse(struct shell *shell)
{
	const char *line = NULL;

	for (enum reading reading = READ_LINE; reading != READ_END && !shell->runner.has_quit;) {
		reading = read_line(shell, &line);
		if (reading == READ_LINE)
			buffer_add_text(&shell->statement, line);
		else if (shell->editor)
			shell->statement.size = 0;
		consider(shell, reading == READ_END);
	}
}

struct error *shell_run(struct session *session)
{
	struct shell shell = { { session, .is_interactive = isatty(STDIN_FILENO) } };
	struct error *error = runner_start(&shell.runner);

	if (!error && shell.runner.is_interactive) {
		fputs("Try .summary, .tables or .help. End SQL with a semicolon.\n", stderr);
		shell.editor = editor_open(complete, &shell);
	}
	if (!error)
		converse(&shell);
	if (shell.editor)
		editor_close(shell.editor);
	else if (shell.failures)
		error = error_new("%zu of the statements failed", shell.failures);
	series_free(&shell.runner.series);
	buffer_free(&shell.statement);
	free(shell.piped);
	return error;
}
