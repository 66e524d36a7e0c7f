#include "lib/snapshot/own_notes.h"

#include "lib/base/map.h"
#include "lib/snapshot/records.h"

#include <inttypes.h>

#define FORMAT_VERSION 1

enum note_type {
	NOTE_FILE = 0x50430001,
	NOTE_PROCESS,
	NOTE_DEVICES,
	NOTE_THREADS,
	NOTE_MAPPINGS,
	NOTE_KEPT_FILES,
	NOTE_OPEN_FILES,
	NOTE_ENVIRONMENT,
	NOTE_PROBLEMS,
	NOTE_STALLS,
	NOTE_DUMPS,
};

/* clang-format off */
static const struct field file_fields[] = {
	FIELD(file_facts, version), FIELD(file_facts, size), { FIELD_END },
};
static const struct field process_fields[] = {
	FIELD(snapshot, producer), FIELD(snapshot, host), FIELD(snapshot, command),
	FIELD(snapshot, executable), FIELD(snapshot, reason), FIELD(snapshot, method),
	FIELD(snapshot, pid), FIELD(snapshot, inner_pid), FIELD(snapshot, ppid),
	FIELD(snapshot, uid), FIELD(snapshot, gid), FIELD(snapshot, rank), FIELD(snapshot, signal),
	FIELD(snapshot, fault_address), FIELD(snapshot, exit_code), FIELD(snapshot, pause),
	FIELD(snapshot, partial), FIELD(snapshot, hostless), FIELD(snapshot, job_size),
	FIELD(snapshot, signal_sender), { FIELD_END },
};
static const struct field device_fields[] = {
	FIELD(device, name), FIELD(device, taken_at), { FIELD_END },
};
static const struct field thread_fields[] = {
	FIELD(thread, inner_tid), FIELD(thread, tid), FIELD(thread, name), FIELD(thread, state),
	FIELD(thread, wchan), FIELD(thread, fault), FIELD(thread, syscall),
	FIELD(thread, syscall_arguments[0]), FIELD(thread, syscall_arguments[1]),
	FIELD(thread, syscall_arguments[2]), FIELD(thread, syscall_arguments[3]),
	FIELD(thread, syscall_arguments[4]), FIELD(thread, syscall_arguments[5]),
	FIELD(thread, pc), FIELD(thread, sp), FIELD(thread, user_time), FIELD(thread, system_time),
	FIELD(thread, last_cpu), FIELD(thread, syscall_name), FIELD(thread, peer_pid),
	FIELD(thread, peer_name), FIELD(thread, pointer), { FIELD_END },
};
static const struct field mapping_fields[] = {
	FIELD(mapping, range.start), FIELD(mapping, range.end), FIELD(mapping, file_offset),
	FIELD(mapping, flags), FIELD(mapping, path), FIELD(mapping, omitted), { FIELD_END },
};
static const struct field kept_file_fields[] = {
	FIELD(kept_file, address), FIELD(kept_file, checksum), FIELD(kept_file, offset),
	FIELD(kept_file, size), FIELD(kept_file, path), { FIELD_END },
};
static const struct field open_file_fields[] = {
	FIELD(open_file, fd), FIELD(open_file, path), FIELD(open_file, position),
	FIELD(open_file, flags), { FIELD_END },
};
static const struct field text_fields[] = { { FIELD_TEXT, 0 }, { FIELD_END } };
const struct field problem_fields[] = {
	FIELD(problem, kind), FIELD(problem, message), FIELD(problem, advice), FIELD(problem, tid),
	{ FIELD_END },
};
static const struct field stall_fields[] = {
	FIELD(stall, team), FIELD(stall, fingerprint), FIELD(stall, duration), { FIELD_END },
};
static const struct field dump_fields[] = {
	FIELD(dump, format), FIELD(dump, offset), FIELD(dump, size), FIELD(dump, taken_at),
	FIELD(dump, pause), { FIELD_END },
};
/* clang-format on */

void own_notes_write(struct buffer *out, const struct snapshot *snapshot, uint64_t file_size)
{
	const struct device *host = snapshot_host(snapshot);
	const struct space *space = snapshot_host_space(snapshot);
	struct file_facts facts = { FORMAT_VERSION, file_size };

	records_write(out, NOTE_FILE, file_fields, &facts, 1, 0);
	records_write(out, NOTE_PROCESS, process_fields, snapshot, 1, 0);
	records_write(out, NOTE_DEVICES, device_fields, host, 1, 0);
	WRITE_ALL(out, NOTE_THREADS, thread_fields, &host->threads);
	WRITE_ALL(out, NOTE_MAPPINGS, mapping_fields, &space->mappings);
	WRITE_ALL(out, NOTE_KEPT_FILES, kept_file_fields, &space->files);
	WRITE_ALL(out, NOTE_OPEN_FILES, open_file_fields, &snapshot->open_files);
	WRITE_ALL(out, NOTE_ENVIRONMENT, text_fields, &snapshot->environment);
	WRITE_ALL(out, NOTE_PROBLEMS, problem_fields, &snapshot->problems);
	WRITE_ALL(out, NOTE_STALLS, stall_fields, &snapshot->stalls);
	WRITE_ALL(out, NOTE_DUMPS, dump_fields, &snapshot->dumps);
}

/* Lists the threads in our order, each with what the kernel's notes gave for it. */
static void read_threads(struct snapshot *snapshot, struct cursor *cursor)
{
	struct device *host = snapshot_host(snapshot);
	AUTO_ARRAY typeof(host->threads) plain = host->threads;
	struct map by_tid = { 0 };

	host->threads = (typeof(host->threads)){ 0 };
	array_each(thread, &plain)
		map_put(&by_tid, thread->inner_tid, thread);
	for (;;) {
		struct cursor again = *cursor;
		struct thread record = { 0 };

		if (!record_read(cursor, thread_fields, &record))
			break;

		struct thread *same = map_get(&by_tid, record.inner_tid), *thread;

		if (same && same->space) {
			thread = array_add(&host->threads, 0);
			*thread = *same;
			same->space = NULL; /* moved */
		} else {
			thread = device_add_scalar_thread(host, snapshot_host_space(snapshot), 0);
		}
		record_read(&again, thread_fields, thread);
	}
	array_each(thread, &plain) {
		if (!snapshot_has_host(snapshot) && thread->space) { /* it is there only for gdb */
			array_free(&thread->registers);
			array_free(&thread->lanes);
		} else if (thread->space) {
			array_push(&host->threads, *thread);
		}
	}
	map_free(&by_tid, NULL);
}

bool own_note_lists_threads(const struct elf_note *note)
{
	return note->type == NOTE_THREADS;
}

bool own_notes_too_new(const struct file_facts *facts)
{
	return facts->version > FORMAT_VERSION;
}

struct error *own_note_read(struct snapshot *snapshot, const struct elf_note *note,
			    struct file_facts *facts)
{
	struct cursor cursor = { note->contents, snapshot_host(snapshot)->encoding };
	struct space *space = snapshot_host_space(snapshot);

	switch (note->type) {
	case NOTE_FILE:
		record_read(&cursor, file_fields, facts);
		if (own_notes_too_new(facts))
			return error_new("it has format version %" PRIu64
					 ", and this release reads "
					 "up to %d; use a newer panalyze",
					 facts->version, FORMAT_VERSION);
		break;
	case NOTE_PROCESS:
		record_read(&cursor, process_fields, snapshot);
		break;
	case NOTE_DEVICES:
		record_read(&cursor, device_fields, snapshot_host(snapshot));
		break;
	case NOTE_THREADS:
		if (facts->threads_listed)
			return error_new("the threads are listed twice");
		facts->threads_listed = true;
		read_threads(snapshot, &cursor);
		break;
	case NOTE_MAPPINGS:
		space->mappings.count = 0; /* these include the ones from NT_FILE */
		READ_ALL(&cursor, mapping_fields, &space->mappings);
		break;
	case NOTE_KEPT_FILES:
		READ_ALL(&cursor, kept_file_fields, &space->files);
		break;
	case NOTE_OPEN_FILES:
		READ_ALL(&cursor, open_file_fields, &snapshot->open_files);
		break;
	case NOTE_ENVIRONMENT:
		READ_ALL(&cursor, text_fields, &snapshot->environment);
		break;
	case NOTE_PROBLEMS:
		READ_ALL(&cursor, problem_fields, &snapshot->problems);
		break;
	case NOTE_STALLS:
		READ_ALL(&cursor, stall_fields, &snapshot->stalls);
		break;
	case NOTE_DUMPS:
		READ_ALL(&cursor, dump_fields, &snapshot->dumps);
		break;
	default:
		break;
	}
	return cursor.overrun ? error_new("note %#" PRIx32 " is malformed", note->type) : NULL;
}
