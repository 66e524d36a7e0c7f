#include "capture/capture.h"

#include "capture/epiphany/epiphany.h"
#include "capture/linux/cpu.h"
#include "capture/linux/process.h"
#include "capture/linux/reader.h"
#include "lib/snapshot/core_write.h"

static struct error *capture_chip(const struct capture_request *request, struct snapshot *snapshot)
{
	struct core_writer writer = { request->core, request->progress, request->codec };
	struct device *host = snapshot_host(snapshot);

	machine_read(snapshot);
	snapshot->hostless = true;
	snapshot->reason = "requested";
	cpu_describe(sizeof(void *) == 4, host);
	TRY(epiphany_capture(&(struct chip_request){ &request->epiphany, request->chip_extent },
			     snapshot));
	host->taken_at = snapshot->dumps.items->taken_at;
	if (request->core < 0)
		return NULL;
	return core_write_memory(&writer, snapshot) ?: core_write_rest(&writer, snapshot);
}

struct error *capture_run(const struct capture_request *request, struct snapshot **ret)
{
	if (request->pid)
		return linux_capture(request, ret);

	struct snapshot *snapshot = snapshot_create();
	struct error *error = capture_chip(request, snapshot);

	if (error)
		snapshot_destroy(snapshot);
	else
		*ret = snapshot;
	return error;
}
