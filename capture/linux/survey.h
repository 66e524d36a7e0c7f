/* Chooses how much to copy, and whether from a fork. */
#pragma once

#include "capture/linux/attempt.h"

/* Does before the stop what takes long and can be checked afterwards. */
void survey_target(struct capture *capture);
uint64_t survey_size(const struct capture *capture);
/* Why the process is not to be forked, or NULL. */
const char *survey_fork_rules(const struct capture *capture);
