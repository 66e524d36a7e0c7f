/* getopt is of no use here: its state is the host's. */
#include "extension/arguments.h"

#include "lib/base/text.h"

static const char *word_of(sqlite3_value *argument)
{
	return (const char *)sqlite3_value_text(argument);
}

static struct error *check_words(int count, sqlite3_value **arguments)
{
	for (int i = 0; i < count; i++)
		if (!word_of(arguments[i]) ||
		    strlen(word_of(arguments[i])) != (size_t)sqlite3_value_bytes(arguments[i]))
			return error_new("argument %d is NULL or holds a NUL", i + 1);
	return NULL;
}

static struct error *refuse(const char *option)
{
	static const char *const live[] = {
		"-p", "--pid", "--job", "--job-name", "--epiphany", NULL
	};

	if (text_is_among(option, live))
		return error_new("%s needs signals and timers that belong to this program; take a "
				 "snapshot with pcap %s, and open that",
				 option, option);
	return error_new("panalyze_open takes no %s, only inputs and the options for reading them",
			 option);
}

struct error *arguments_to_options(int count, sqlite3_value **arguments, struct options *options,
				   struct arena *arena)
{
	TRY(check_words(count, arguments));
	for (int i = 0; i < count; i++) {
		const char *word = arena_text(arena, word_of(arguments[i]));

		if (*word != '-') {
			array_add(&options->inputs, word);
			continue;
		}

		const char *name = arena_format(arena, "%.*s", (int)strcspn(word, "="), word);
		const char *value = word[strlen(name)] ? word + strlen(name) + 1 : NULL;
		const struct option *option = options_named(name);

		if (option && option->has_arg && !value && i + 1 < count)
			value = arena_text(arena, word_of(arguments[++i]));
		if (option && !option->has_arg != !value)
			return error_new("%s %s value", name, value ? "takes no" : "needs a");
		if (!option || !options_apply_reading(options, option->val, value))
			return refuse(name);
	}
	return options->inputs.count ? NULL : error_new("name a core file, a database or a folder");
}

struct error *arguments_to_query(int count, sqlite3_value **arguments, struct script *script,
				 struct printer *printer)
{
	TRY(check_words(count, arguments));
	for (int i = 1; i < count; i++) {
		const char *word = word_of(arguments[i]);

		TRY(strchr(word, '=') ? script_add_parameter(script, word)
				      : format_parse(word, &printer->format));
	}
	TRY(script_load_query(script, count ? word_of(*arguments) : "summary"));
	printer->brief = script->is_summary;
	return NULL;
}
