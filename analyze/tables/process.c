/* What is known of each process as a whole. */
#include "analyze/table.h"
#include "lib/base/clock.h"

#include <fcntl.h>
#include <string.h>

static struct cell time_cell(struct row *row, struct maybe nanoseconds)
{
	time_t seconds = (time_t)(nanoseconds.value / SECOND);
	char text[32];

	if (!nanoseconds.known)
		return NULL_CELL;
	strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &(struct tm){ 0 }));
	return cell_text(arena_format(&row->scratch, "%s.%03dZ", text,
				      (int)(nanoseconds.value % SECOND / MILLISECOND)));
}

static struct cell snapshot_cell(struct row *row, int column)
{
	const struct snapshot *snapshot = row->part->input->snapshot;
	const struct cell cells[] = {
		[snapshots_path] = cell_text(snapshot->path),
		[snapshots_producer] = cell_text(snapshot->producer),
		[snapshots_host] = cell_text(snapshot->host),
		[snapshots_pid] = cell_maybe(snapshot->pid),
		[snapshots_ppid] = cell_maybe(snapshot->ppid),
		[snapshots_rank] = cell_maybe(snapshot->rank),
		[snapshots_job_size] = cell_maybe(snapshot->job_size),
		[snapshots_command] = cell_text(snapshot->command),
		[snapshots_executable] = cell_text(snapshot->executable),
		[snapshots_arch] = cell_text(
			snapshot_has_host(snapshot) ? arch_name(snapshot_host(snapshot)) : NULL),
		[snapshots_reason] = cell_text(snapshot->reason),
		[snapshots_signal_sender] = cell_maybe(snapshot->signal_sender),
		[snapshots_signal] = cell_maybe(snapshot->signal),
		[snapshots_fault_address] = cell_maybe(snapshot->fault_address),
		[snapshots_exit_code] = cell_maybe(snapshot->exit_code),
		[snapshots_method] = cell_text(snapshot->method),
		[snapshots_pause_ms] = cell_duration(snapshot->pause, MILLISECOND),
		[snapshots_complete] = cell_integer(snapshot->complete && !snapshot->partial),
	};

	return column == snapshots_taken_at
		       ? time_cell(
				 row,
				 snapshot->devices.items[snapshot_main_device(snapshot)]->taken_at)
		       : cells[column];
}

const struct table snapshots_table = { &snapshots_schema, PER_INPUT, 1, NULL, snapshot_cell };

static struct rows list_devices(const struct part *part)
{
	const struct snapshot *snapshot = part->input->snapshot;
	size_t first = !snapshot_has_host(snapshot);

	return (struct rows){ snapshot->devices.items + first, snapshot->devices.count - first,
			      sizeof(struct device *) };
}

static struct cell device_cell(struct row *row, int column)
{
	const struct device *device = *(struct device *const *)row->item;

	switch (column) {
	case devices_device:
		return cell_integer(input_device_id(row->part->input, device));
	case devices_device_kind:
		return cell_text(device->kind);
	case devices_device_name:
		return cell_text(device->name);
	case devices_isa:
		return cell_text(device->isa ?: arch_name(device));
	case devices_device_pause_ms:
		return cell_duration(device == snapshot_host(row->part->input->snapshot)
					     ? row->part->input->snapshot->pause
					     : device->pause,
				     MILLISECOND);
	default:
		return time_cell(row, device->taken_at);
	}
}

const struct table devices_table = { &devices_schema, PER_INPUT, 2, list_devices, device_cell };

static struct rows list_open_files(const struct part *part)
{
	return ROWS_OF(&part->input->snapshot->open_files);
}

static struct cell open_file_cell(struct row *row, int column)
{
	static const char *const modes[O_ACCMODE + 1] = {
		[O_RDONLY] = "r", [O_WRONLY] = "w", [O_RDWR] = "rw"
	};
	const struct open_file *file = row->item;
	const struct cell cells[] = {
		[open_files_fd] = cell_bits(file->fd),
		[open_files_path] = cell_text(file->path),
		[open_files_mode] =
			cell_text(file->flags.known ? modes[file->flags.value & O_ACCMODE] : NULL),
		[open_files_position] = cell_maybe(file->position),
		[open_files_flags] = cell_maybe(file->flags),
	};

	return cells[column];
}

const struct table open_files_table = { &open_files_schema, PER_INPUT, 20, list_open_files,
					open_file_cell };

static struct rows list_environment(const struct part *part)
{
	return ROWS_OF(&part->input->snapshot->environment);
}

static struct cell environment_cell(struct row *row, int column)
{
	const char *entry = *(const char *const *)row->item ?: "", *end = strchrnul(entry, '=');

	if (column == environment_name)
		return cell_text(arena_copy(&row->scratch, entry, (size_t)(end - entry)));
	return cell_text(*end ? end + 1 : NULL);
}

const struct table environment_table = { &environment_schema, PER_INPUT, 50, list_environment,
					 environment_cell };
