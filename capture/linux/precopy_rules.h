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
/* Reads a sample of `memory` twice, while the process runs. */
bool precopy_suits_pace(const struct target *target, const range_list *memory);
