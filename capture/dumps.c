#include "capture/dumps.h"

#include "capture/chapel/header.h"
#include "capture/epiphany/cores.h"
#include "capture/epiphany/epiphany.h"
#include "capture/gpu/gpu.h"
#include "capture/nvidia/dump.h"
#include "lib/base/text.h"
#include "lib/debuginfo/epiphany.h"
#include "lib/snapshot/device_file.h"

#include <unistd.h>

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

static void give_up(struct snapshot *snapshot, const struct dump *dump, const struct error *error)
{
	bool is_log = text_equal(dump->format, DUMP_CHAPEL), is_chip = dump->holds && !is_log;
	AUTO_FREE char *what =
		is_log ? must_copy("Chapel log") : must_format("%s's state", dump->holds ?: "GPU");

	array_each(source, &snapshot->sources) {
		if (*source == dump->source) {
			(*source)->destroy(*source);
			*source = source_from_buffer(&(struct buffer){ 0 });
		}
	}
	snapshot->partial |= is_chip;
	snapshot_add_problem(snapshot,
			     is_log    ? PROBLEM_CHAPEL
			     : is_chip ? PROBLEM_EPIPHANY
				       : PROBLEM_GPU,
			     "write the snapshot where there is more room",
			     "the %s was left out: %s", what, error->message);
}

void dumps_give_up(struct snapshot *snapshot, struct error *error)
{
	array_each(dump, &snapshot->dumps)
		give_up(snapshot, dump, error);
	snapshot->dumps.count = 0;
	error_free(error);
}

struct error *dumps_write_rest(struct core_writer *writer, struct snapshot *snapshot)
{
	struct core_writer before = *writer;
	struct error *error = core_write_rest(writer, snapshot);

	if (!error || !snapshot->dumps.count)
		return error;
	dumps_give_up(snapshot, error);
	*writer = before;
	if (ftruncate(writer->fd, (off_t)writer->end))
		return error_system("cannot write the snapshot");
	return core_write_rest(writer, snapshot);
}
