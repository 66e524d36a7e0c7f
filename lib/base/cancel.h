/* Lets Ctrl-C in the shell cut long work short. Whoever sets this discards what that work made. */
#pragma once

#include <stdbool.h>

extern _Atomic bool work_cancelled;
