/* Halts a chip's cores, and lets those go on that were running. An idle core stays idle. */
#pragma once

#include "capture/epiphany/journal.h"

/* Only looks. Of the cores that the journal calls ours, those that have run since are not. */
struct error *cores_survey(struct chip *chip);
/* Release them even if this fails. One that will not halt is no error. */
struct error *cores_halt(struct chip *chip, const struct journal *journal);
/* `in_reach` is false after an error. */
struct error *cores_release(struct chip *chip, bool in_reach);
/* Those for which `which` holds, as "cores (0,1) (2,3)"; NULL if there are none. To free. */
char *cores_named(const struct chip *chip, bool (*which)(const struct core *));
bool core_is_running(const struct core *core);
bool core_is_ours(const struct core *core);
