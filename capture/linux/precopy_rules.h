/* When a pre-copy is worth it and safe. docs/capture.md explains every rule. */
#pragma once

#include "capture/linux/regions.h"
#include "capture/linux/target.h"

/* Cheap, so it is asked first. */
bool precopy_suits_process(const struct target *target);
/* Also asks the above. `snapshot` holds what process_read gives. */
bool precopy_suits_contents(const struct target *target, const struct regions *regions,
			    const struct snapshot *snapshot);
/* Far quicker than reading the regions, if there are too many. */
bool precopy_has_few_mappings(const struct target *target);
/* Searches its programs and libraries, while the process runs. */
bool precopy_suits_code(const struct target *target, const struct regions *regions,
			const struct snapshot *snapshot);

/* How much would change during a copy: little, too much for a pre-copy, or most of it. */
enum pace { PACE_SLOW, PACE_BRISK, PACE_SWEEPING };

/* Reads a sample of `memory` again and again, while the process runs. */
enum pace precopy_measure_pace(const struct target *target, const range_list *memory);
