/* The shell's dot-commands. */
#pragma once

#include "analyze/shell/runner.h"
#include "analyze/vocabulary.h"

/* `line` is what follows the dot. */
struct error *command_run(struct runner *runner, const char *line);
/* Adds the words that may follow `before`, which is likewise without its dot. */
void command_complete(struct runner *runner, const char *before, struct words *out);
