/* The live processes of a session that is opened more than once. */
#pragma once

#include "analyze/session.h"
#include "capture/series.h"

/* Notes which processes the options name now, since a later one may get the same id. */
struct error *live_follow(const struct options *options, struct series *series);
/* Whether any --pid has, or every rank of the job. */
bool live_has_ended(const struct options *options, const struct series *series);
/* session_open, unless the target has ended. */
struct error *live_open(struct session *session, const struct series *series, const char *asked);
/* The local time of day, to free. */
char *time_of_day(void);
