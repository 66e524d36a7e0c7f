/*
 * What keeps our code, written for a process of its own, from disturbing another's. During a visit
 * the thread has our locale, notices are kept and not printed, and what would end the program
 * ends only the visit.
 */
#pragma once

#include "analyze/session.h"

#include <locale.h>
#include <setjmp.h>

/* One for each connection that loaded us. */
struct guest {
	size_t holders; /* the tables and functions that SQLite has */
	size_t scans;	/* open cursors */
	bool exhausted; /* memory ran out, so `session` may be half changed */
	locale_t locale;
	struct buffer notices; /* a line each */
	char *refusal;	       /* the last from usage_error */
	struct arena arguments;
	struct options options;
	struct session session;
};

struct visit {
	struct guest *guest;
	struct visit *outer;
	locale_t host_locale;

	sigjmp_buf landing;
};

/* NULL without memory. The caller is its first holder. */
struct guest *guest_create(void);
struct guest *guest_hold(struct guest *guest);
void guest_release(struct guest *guest);
void guest_close_inputs(struct guest *guest);
struct error *guest_need_inputs(const struct guest *guest);
/* That of the thread's visit. */
struct guest *guest_visiting(void);

void visit_begin(struct visit *visit, struct guest *guest);
/* Returns `status`, or SQLITE_NOMEM. */
int visit_end(struct visit *visit, int status);

/* Gives the status that `call` does, or an error if it was cut short. */
#define VISIT(visit, guest, call)                                                                  \
	({                                                                                         \
		volatile int visit_status = SQLITE_ERROR;                                          \
		visit_begin(visit, guest);                                                         \
		if (!(guest)->exhausted)                                                           \
			if (!sigsetjmp((visit)->landing, 0))                                       \
				visit_status = (call);                                             \
		visit_end(visit, visit_status);                                                    \
	})
