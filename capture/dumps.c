#include "capture/dumps.h"

#include "capture/chapel/header.h"
#include "capture/epiphany/cores.h"
#include "capture/gpu/gpu.h"
#include "capture/nvidia/dump.h"
#include "lib/base/text.h"
#include "lib/debuginfo/epiphany.h"
#include "lib/snapshot/device_file.h"

static struct error *read_dump(struct snapshot *snapshot, const struct dump *dump)
{
	if (text_equal(dump->format, DUMP_CUDA))
		return cuda_dump_read(snapshot, dump);
	if (text_equal(dump->format, DUMP_DEVICES))
		return device_file_read(snapshot, dump);
	if (text_starts_with(dump->format, DUMP_CHAPEL))
		return NULL; /* read when a query asks */
	return error_new("it has the format '%s', which needs a newer panalyze",
			 dump->format ?: "");
}

struct error *dumps_read(struct snapshot *snapshot, const struct epiphany_options *epiphany)
{
	array_each(dump, &snapshot->dumps) {
		struct error *error = read_dump(snapshot, dump);

		if (!error)
			continue;
		if (!snapshot_has_host(snapshot) && snapshot->devices.count == 1)
			return error;
		snapshot->complete = false;
		snapshot_add_problem(snapshot, "file", "copy the file again",
				     "a device's state cannot be read: %s", error->message);
		error_free(error);
	}

	struct error *error = NULL;

	array_each(device, &snapshot->devices)
		if ((*device)->machine == EM_EPIPHANY && *device != snapshot_host(snapshot))
			error_keep_first(&error, cores_give_spaces(snapshot, *device, epiphany));
	return error;
}

void dumps_give_up(struct snapshot *snapshot, struct error *error)
{
	bool has_log = snapshot_dump(snapshot, DUMP_CHAPEL);
	const char *what = has_log ? "the Chapel log, with any device's state," : "the GPU's state";

	array_each(dump, &snapshot->dumps)
		array_each(source, &snapshot->sources)
			if (*source == dump->source) {
				(*source)->destroy(*source);
				*source = source_from_buffer(&(struct buffer){ 0 });
			}
	snapshot->dumps.count = 0;
	snapshot_add_problem(snapshot, has_log ? PROBLEM_CHAPEL : PROBLEM_GPU,
			     "write the snapshot where there is more room", "%s was left out: %s",
			     what, error->message);
	error_free(error);
}
