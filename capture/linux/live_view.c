#include "capture/linux/live_view.h"

#include "capture/linux/cpu.h"
#include "capture/linux/mapped_files.h"
#include "capture/linux/process.h"
#include "lib/snapshot/modules.h"

#include <unistd.h>

void live_memory(struct snapshot *owner, const struct target *target, const struct regions *regions,
		 extent_list *memory)
{
	const struct source *source = snapshot_add_source(owner, dup(target->memory));

	memory->count = 0;
	array_each(region, &regions->list)
		if (region_is_plainly_readable(region))
			array_add(memory, region->mapping.range, source,
				  region->mapping.range.start);
}

void live_view_refresh(struct snapshot *view, const struct target *target,
		       const struct regions *regions)
{
	live_memory(view, target, regions, &snapshot_host_space(view)->memory);
	regions_publish(regions, view);
}

struct snapshot *live_view_create(const struct target *target, const struct regions *regions)
{
	struct snapshot *view = snapshot_create();

	process_identify(target, view);
	cpu_describe(target_is_compatible(target), snapshot_host(view));
	live_view_refresh(view, target, regions);
	space_find_modules(snapshot_host_space(view), &view->arena);
	mapped_files_keep(target, regions, view, false, NULL);
	return view;
}
