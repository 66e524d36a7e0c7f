#include "capture/gpu/debugger.h"

#include "lib/base/text.h"

#include <inttypes.h>
#include <signal.h>

#define MOST_TEXT_KEPT (16 * MIB)

static const char *const settings[] = {
	/* Scripts and a libthread_db that lie beside the target's files, or in them. */
	"set auto-load off",
	"set libthread-db-search-path /dev/null",
	"set debuginfod enabled off",
	/* The target's signals reach it. gdb itself uses SIGINT, SIGSTOP and SIGTRAP. */
	"handle SIGHUP SIGQUIT SIGUSR1 SIGUSR2 SIGPIPE SIGTERM SIGCONT SIGXCPU nostop noprint pass",
	/* A call that another signal cuts short is undone. */
	"set unwindonsignal on",
};

struct error *debugger_start(struct debugger *debugger, const struct tool_command *command)
{
	AUTO_ARRAY ARRAY(const char *) words = { 0 };
	AUTO_BUFFER real_time = { 0 };
	struct tool_command whole = *command;

	array_add(&words, "-nx");
	array_add(&words, "-q");
	array_add(&words, "--interpreter=mi");
	array_add(&words, "-iex=set confirm off");
	for (size_t i = 0; i < COUNT_OF(settings); i++) {
		array_add(&words, "-iex");
		array_add(&words, settings[i]);
	}
	for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
		buffer_format(&real_time, "%s SIG%d", real_time.size ? "" : "-iex=handle", number);
	buffer_add_text(&real_time, " nostop noprint pass");
	array_add(&words, buffer_text(&real_time));
	for (const char *const *word = command->arguments; word && *word; word++)
		array_add(&words, *word);
	array_add(&words, NULL);
	whole.arguments = words.items;
	*debugger = (struct debugger){ 0 };
	return tool_start(&debugger->tool, &whole);
}

/* Libraries in the debugger print what they like, so only an answer has to be well formed. */
static struct error *read_record(struct debugger *debugger, struct mi_record *record)
{
	char *line = NULL;

	TRY(tool_read_line(&debugger->tool, &line));
	*record = (struct mi_record){ 0 };
	arena_reset(&debugger->arena);

	struct error *error = mi_parse(line, &debugger->arena, record);

	if (error && line[strspn(line, "0123456789")] == '^')
		return error_wrap(error, "%s", debugger->tool.program);
	error_free(error);
	if (record->value.text && debugger->said.size < MOST_TEXT_KEPT)
		buffer_add(&debugger->said, record->value.text, record->value.size);
	if (debugger->last_words && text_starts_with_any(record->value.text, debugger->last_words))
		tool_give_up(&debugger->tool);
	if (record->type == '*')
		debugger->running = text_equal(record->class, "running");
	if (record->class && record->type != '^' && debugger->on_notice)
		debugger->on_notice(record, debugger->context);
	return NULL;
}

struct error *debugger_ask(struct debugger *debugger, const struct mi_value **results,
			   const char *format, ...)
{
	struct mi_record record = { 0 };
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *command = must_vformat(format, arguments);
	va_end(arguments);
	AUTO_FREE char *line = must_format("%" PRIu64 "%s\n", ++debugger->token, command);

	debugger->said.size = 0;
	debugger->refused = false;
	TRY(tool_send(&debugger->tool, line));
	while (record.type != '^' || record.token.value != debugger->token)
		TRY(read_record(debugger, &record));
	debugger->refused = text_equal(record.class, "error");
	debugger->running |= text_equal(record.class, "running");
	if (debugger->refused)
		return error_new("%s: %s", debugger->tool.program,
				 mi_text(&record.value, "msg") ?: "failed");
	if (results)
		*results = arena_copy(&debugger->arena, &record.value, sizeof(record.value));
	return NULL;
}

struct error *debugger_type(struct debugger *debugger, const char *format, ...)
{
	AUTO_BUFFER quoted = { 0 };
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *command = must_vformat(format, arguments);
	va_end(arguments);
	mi_quote(&quoted, command);
	return debugger_ask(debugger, NULL, "-interpreter-exec console %s", buffer_text(&quoted));
}

struct error *debugger_await_stop(struct debugger *debugger)
{
	struct mi_record record;

	while (debugger->running)
		TRY(read_record(debugger, &record));
	return NULL;
}

struct error *debugger_finish(struct debugger *debugger)
{
	arena_free(&debugger->arena);
	buffer_free(&debugger->said);
	return tool_finish(&debugger->tool);
}
