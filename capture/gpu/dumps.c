#include "capture/gpu/dumps.h"

#include "capture/nvidia/dump.h"
#include "lib/base/text.h"
#include "lib/snapshot/device_file.h"

static struct error *read_dump(struct snapshot *snapshot, const struct dump *dump)
{
	if (text_equal(dump->format, DUMP_CUDA))
		return cuda_dump_read(snapshot, dump);
	if (text_equal(dump->format, DUMP_DEVICES))
		return device_file_read(snapshot, dump);
	return error_new("it has the format '%s', which needs a newer panalyze",
			 dump->format ?: "");
}

struct error *dumps_read(struct snapshot *snapshot)
{
	array_each(dump, &snapshot->dumps) {
		struct error *error = read_dump(snapshot, dump);

		if (!error)
			continue;
		if (!snapshot_has_host(snapshot))
			return error;
		snapshot->complete = false;
		snapshot_add_problem(snapshot, "gpu", "copy the file again",
				     "a GPU's state cannot be read: %s", error->message);
		error_free(error);
	}
	return NULL;
}
