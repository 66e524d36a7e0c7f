/* The totals of a log that has been read: tasks, their time, and how many ran at once. */
#pragma once

#include "capture/chapel/log.h"

/* What changes the number of running tasks. Which tasks are overhead is known only at the end. */
struct chapel_step {
	uint32_t task : 29;
	enum { STEP_BEGIN, STEP_END, STEP_PAUSE, STEP_TAG } kind : 3;
};

typedef ARRAY(struct chapel_step) chapel_steps;

void chapel_add_up(struct chapel_log *log, const chapel_steps *steps);
