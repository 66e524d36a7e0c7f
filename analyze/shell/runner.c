#include "analyze/shell/runner.h"

#include "analyze/needs.h"
#include "lib/base/cancel.h"
#include "lib/base/text.h"

#include <signal.h>

/* SQL that needs all of a live target but its bulk memory, which may be huge. */
#define ALL_BUT_MEMORY "findings problems"
#define STEPS_BETWEEN_CHECKS 10000

/* A capture must not be cancelled: it decides what is safe by unwinding. */
static _Atomic bool is_querying;

static void on_interrupt(int number)
{
	(void)number;
	if (is_querying)
		work_cancelled = true;
}

static int is_cancelled(void *unused)
{
	(void)unused;
	return work_cancelled;
}

static struct error *open_inputs(struct runner *runner, bool with_memory)
{
	struct session *session = runner->session;
	AUTO_FREE char *now = time_of_day();
	const int64_t *counts = session->world.counts;

	TRY(live_open(session, &runner->series, with_memory ? NULL : ALL_BUT_MEMORY));
	if (!session_has_inputs(session))
		return error_new("there is nothing to query");
	runner->has_memory = with_memory;
	if (runner->is_interactive)
		text_notice("%lld thread%s in %lld snapshot%s, %s at %s",
			    (long long)counts[ID_THREAD], counts[ID_THREAD] == 1 ? "" : "s",
			    (long long)counts[ID_SNAPSHOT], counts[ID_SNAPSHOT] == 1 ? "" : "s",
			    options_are_live(session->options) ? "captured" : "opened", now);
	return NULL;
}

struct error *runner_start(struct runner *runner)
{
	const struct options *options = runner->session->options;

	runner->format = options->format;
	TRY(live_follow(options, &runner->series));
	TRY(open_inputs(runner, !options_are_live(options)));
	if (runner->is_interactive)
		sigaction(SIGINT,
			  &(struct sigaction){ .sa_handler = on_interrupt, .sa_flags = SA_RESTART },
			  NULL);
	sqlite3_progress_handler(runner->session->database, STEPS_BETWEEN_CHECKS, is_cancelled,
				 NULL);
	return NULL;
}

struct error *runner_refresh(struct runner *runner)
{
	return error_wrap(open_inputs(runner, runner->has_memory), "nothing was refreshed");
}

static struct error *print(struct runner *runner, const struct script *script)
{
	struct printer printer = session_printer(runner->session, script);

	printer.format = runner->format;
	is_querying = true;

	struct error *error = script_print(script, runner->session->database, &printer);

	is_querying = false;
	if (!work_cancelled)
		return error;
	work_cancelled = false;
	error_free(error);
	world_forget(&runner->session->world);
	return error_new("cancelled");
}

/* Memory is never read later and joined to stacks from before. */
static void fetch_memory(struct runner *runner)
{
	struct error *error = open_inputs(runner, true);

	if (error)
		text_notice("%s; so this has only the memory of the stacks", error->message);
	else
		text_notice("that needs all memory, so the target was captured again; every table "
			    "now shows this later moment");
	error_free(error);
}

struct error *runner_query(struct runner *runner, const struct script *script)
{
	struct sql_needs needs = sql_needs(script->sql);

	TRY(script_check(script, runner->session->database));
	if (!runner->has_memory && (needs.memory || (needs.chip == CHIP_MEMORY &&
						     runner->session->options->epiphany.chip)))
		fetch_memory(runner);
	return print(runner, script) ?: session_report(runner->session);
}

struct error *runner_list(struct runner *runner, const char *sql)
{
	return print(runner, &(struct script){ (char *)sql });
}
