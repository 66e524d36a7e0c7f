#pragma once

#include "analyze/world.h"

/* Says on standard error what may have made the results incomplete, unless they listed it. */
void problems_report(struct world *world);
