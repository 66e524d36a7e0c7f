#include "extension/guest.h"

#include "analyze/inputs.h"
#include "lib/base/text.h"
#include "lib/base/usage.h"
#include "lib/base/workers.h"

#include <errno.h>
#include <libiberty/libiberty.h>

static _Thread_local struct visit *current;

struct guest *guest_create(void)
{
	struct guest *guest = calloc(1, sizeof(*guest));
	locale_t locale = newlocale(LC_CTYPE_MASK, TEXT_LOCALE, NULL) ?: newlocale(0, "C", NULL);

	if (guest)
		*guest = (struct guest){ .holders = 1, .locale = locale };
	else
		freelocale(locale);
	return guest;
}

struct guest *guest_hold(struct guest *guest)
{
	guest->holders++;
	return guest;
}

void guest_close_inputs(struct guest *guest)
{
	session_close(&guest->session);
	array_free(&guest->options.inputs);
	array_free(&guest->options.paths.debug_directories);
	array_free(&guest->options.paths.source_directories);
	array_free(&guest->options.epiphany.programs);
	guest->options = (struct options){ 0 };
	arena_free(&guest->arguments);
	buffer_free(&guest->notices);
}

struct error *guest_need_inputs(const struct guest *guest)
{
	return session_has_inputs(&guest->session)
		       ? NULL
		       : error_new("no input is open; first select panalyze_open('FILE')");
}

void guest_release(struct guest *guest)
{
	if (--guest->holders)
		return;
	if (!guest->exhausted)
		guest_close_inputs(guest);
	freelocale(guest->locale);
	free(guest->refusal);
	free(guest);
}

struct guest *guest_visiting(void)
{
	return current->guest;
}

void visit_begin(struct visit *visit, struct guest *guest)
{
	visit->guest = guest;
	visit->outer = current;
	visit->host_locale = uselocale(guest->locale);
	current = visit;
}

int visit_end(struct visit *visit, int status)
{
	uselocale(visit->host_locale);
	current = visit->outer;
	return visit->guest->exhausted ? SQLITE_NOMEM : status;
}

/* The rest take the place of the programs' own. */

void out_of_memory(void)
{
	current->guest->exhausted = true;
	siglongjmp(current->landing, 1);
}

/* The demangler's library would call this. */
void xexit(int status)
{
	(void)status;
	out_of_memory();
}

void usage_fail(char *message)
{
	free(current->guest->refusal);
	current->guest->refusal = message;
	siglongjmp(current->landing, 1);
}

void text_notice_line(const char *line)
{
	buffer_format(&current->guest->notices, "%s\n", line);
}

/* Standard output is the host's. */
int printer_write_out(const struct buffer *text)
{
	(void)text;
	return EBADF;
}

/* Another thread would be outside the visit, and could be handed the host's signals. */
size_t workers_available(void)
{
	return 1;
}

/* No option names one here. This leaves the tracer and the devices' readers unlinked. */
struct error *inputs_add_running(struct inputs *inputs, struct sql_needs needs)
{
	(void)inputs, (void)needs;
	return NULL;
}
