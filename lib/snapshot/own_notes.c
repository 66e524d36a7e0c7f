#include "lib/snapshot/own_notes.h"

#include "lib/base/map.h"

#include <inttypes.h>
#include <string.h>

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
};

/* One list of fields drives both the writer and the reader. New fields go at the end. */
struct field {
	enum { FIELD_END, FIELD_NUMBER, FIELD_MAYBE, FIELD_TEXT } kind;
	size_t offset;
};

/* clang-format off */
#define FIELD(type, member) {                                                                      \
	_Generic(((struct type *)0)->member,                                                       \
		 uint64_t: FIELD_NUMBER, struct maybe: FIELD_MAYBE, const char *: FIELD_TEXT),     \
	offsetof(struct type, member) }

static const struct field file_fields[] = {
	FIELD(file_facts, version), FIELD(file_facts, size), { FIELD_END },
};
static const struct field process_fields[] = {
	FIELD(snapshot, producer), FIELD(snapshot, host), FIELD(snapshot, command),
	FIELD(snapshot, executable), FIELD(snapshot, reason), FIELD(snapshot, method),
	FIELD(snapshot, pid), FIELD(snapshot, inner_pid), FIELD(snapshot, ppid),
	FIELD(snapshot, uid), FIELD(snapshot, gid), FIELD(snapshot, rank), FIELD(snapshot, signal),
	FIELD(snapshot, fault_address), FIELD(snapshot, exit_code), FIELD(snapshot, pause),
	{ FIELD_END },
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
static const struct field problem_fields[] = {
	FIELD(problem, kind), FIELD(problem, message), FIELD(problem, advice), FIELD(problem, tid),
	{ FIELD_END },
};
static const struct field stall_fields[] = {
	FIELD(stall, team), FIELD(stall, fingerprint), FIELD(stall, duration), { FIELD_END },
};
/* clang-format on */

static void write_field(struct buffer *out, const struct field *field, const void *member)
{
	if (field->kind == FIELD_NUMBER) {
		buffer_add_number(out, *(const uint64_t *)member, 8);
	} else if (field->kind == FIELD_MAYBE) {
		const struct maybe *number = member;

		buffer_add_number(out, number->known, 1);
		buffer_add_number(out, number->value, 8);
	} else {
		const char *text = *(const char *const *)member;

		buffer_add_number(out, text != NULL, 1);
		if (text)
			buffer_add(out, text, strlen(text) + 1);
	}
}

static void read_field(struct cursor *cursor, const struct field *field, void *member)
{
	if (field->kind == FIELD_NUMBER) {
		*(uint64_t *)member = cursor_number(cursor, 8);
	} else if (field->kind == FIELD_MAYBE) {
		struct maybe *number = member;

		number->known = cursor_number(cursor, 1);
		number->value = cursor_number(cursor, 8);
		number->known &= !cursor->overrun;
	} else {
		*(const char **)member = cursor_number(cursor, 1) ? cursor_text(cursor) : NULL;
	}
}

static void write_records(struct buffer *out, enum note_type type, const struct field *fields,
			  const void *items, size_t count, size_t item_size)
{
	size_t note = elf_note_begin(out, OWN_NOTE_OWNER, type);

	for (size_t i = 0; i < count; i++) {
		size_t start = out->size;

		buffer_add_number(out, 0, 4);
		for (const struct field *field = fields; field->kind; field++)
			write_field(out, field,
				    (const char *)items + i * item_size + field->offset);
		buffer_set_number(out, start, out->size - start - 4, 4);
	}
	elf_note_end(out, note);
}

/* Fields that an older record lacks keep their values; those of a newer one are skipped. */
static bool read_record(struct cursor *cursor, const struct field *fields, void *item)
{
	if (!cursor->left.size)
		return false;

	struct cursor record = { cursor_take(cursor, cursor_number(cursor, 4)), cursor->encoding };

	cursor->overrun |= !record.left.size;
	for (const struct field *field = fields; field->kind && record.left.size; field++)
		read_field(&record, field, (char *)item + field->offset);
	cursor->overrun |= record.overrun;
	return !cursor->overrun;
}

#define WRITE_ALL(out, type, fields, array)                                                        \
	write_records(out, type, fields, (array)->items, (array)->count, sizeof(*(array)->items))

#define READ_ALL(cursor, fields, array)                                                            \
	for (typeof(*(array)->items) item = { 0 }; read_record(cursor, fields, &item);             \
	     item = (typeof(item)){ 0 })                                                           \
	array_push(array, item)

void own_notes_write(struct buffer *out, const struct snapshot *snapshot, uint64_t file_size)
{
	const struct device *host = snapshot_host(snapshot);
	const struct space *space = snapshot_host_space(snapshot);
	struct file_facts facts = { FORMAT_VERSION, file_size };

	write_records(out, NOTE_FILE, file_fields, &facts, 1, 0);
	write_records(out, NOTE_PROCESS, process_fields, snapshot, 1, 0);
	write_records(out, NOTE_DEVICES, device_fields, host, 1, 0);
	WRITE_ALL(out, NOTE_THREADS, thread_fields, &host->threads);
	WRITE_ALL(out, NOTE_MAPPINGS, mapping_fields, &space->mappings);
	WRITE_ALL(out, NOTE_KEPT_FILES, kept_file_fields, &space->files);
	WRITE_ALL(out, NOTE_OPEN_FILES, open_file_fields, &snapshot->open_files);
	WRITE_ALL(out, NOTE_ENVIRONMENT, text_fields, &snapshot->environment);
	WRITE_ALL(out, NOTE_PROBLEMS, problem_fields, &snapshot->problems);
	WRITE_ALL(out, NOTE_STALLS, stall_fields, &snapshot->stalls);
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

		if (!read_record(cursor, thread_fields, &record))
			break;

		struct thread *same = map_get(&by_tid, record.inner_tid), *thread;

		if (same && same->space) {
			thread = array_add(&host->threads, 0);
			*thread = *same;
			same->space = NULL; /* moved */
		} else {
			thread = device_add_scalar_thread(host, snapshot_host_space(snapshot), 0);
		}
		read_record(&again, thread_fields, thread);
	}
	array_each(thread, &plain)
		if (thread->space)
			array_push(&host->threads, *thread);
	map_free(&by_tid, NULL);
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
		read_record(&cursor, file_fields, facts);
		if (own_notes_too_new(facts))
			return error_new("it has format version %" PRIu64
					 ", and this release reads "
					 "up to %d; use a newer panalyze",
					 facts->version, FORMAT_VERSION);
		break;
	case NOTE_PROCESS:
		read_record(&cursor, process_fields, snapshot);
		break;
	case NOTE_DEVICES:
		read_record(&cursor, device_fields, snapshot_host(snapshot));
		break;
	case NOTE_THREADS:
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
	default:
		break;
	}
	return cursor.overrun ? error_new("note %#" PRIx32 " is malformed", note->type) : NULL;
}
