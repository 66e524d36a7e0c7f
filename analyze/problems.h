#pragma once

#include "analyze/world.h"

/* Says on standard error what may have made the results incomplete, once, unless listed. */
void problems_report(struct world *world);
