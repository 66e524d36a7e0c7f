#include "lib/snapshot/kernel_notes.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"

#include <string.h>
#include <sys/procfs.h>

#define NO_PROCESS "no process: this holds only a chip, which panalyze reads"
#define NAME_SIZE 16
#define ARGUMENTS_SIZE 80
#define MICROSECOND 1000
#define SIGINFO_SIZE 128
#define MOST_REGISTER_SETS 64
#define NT_X86_XSAVE_LAYOUT 0x205 /* describes the process, not the thread before it */

static void write_plain_note(struct buffer *out, const char *owner, uint32_t type,
			     struct bytes contents)
{
	size_t note = elf_note_begin(out, owner, type);

	buffer_add(out, contents.data, contents.size);
	elf_note_end(out, note);
}

static void write_time(struct buffer *out, uint64_t nanoseconds)
{
	buffer_add_word(out, nanoseconds / SECOND);
	buffer_add_word(out, nanoseconds % SECOND / MICROSECOND);
}

static void write_ids(struct buffer *out, const struct snapshot *snapshot, uint64_t id)
{
	buffer_add_number(out, id, 4);
	buffer_add_number(out, snapshot->ppid.value, 4);
	buffer_add(out, NULL, 4 + 4); /* process group, session */
}

static void write_status(struct buffer *out, const struct snapshot *snapshot,
			 const struct thread *thread, struct bytes general)
{
	size_t note = elf_note_begin(out, "CORE", NT_PRSTATUS);

	buffer_add_number(out, snapshot->signal.value, 4);
	buffer_add(out, NULL, 4 + 4); /* signal code, errno */
	buffer_add_number(out, snapshot->signal.value, 2);
	buffer_add(out, NULL, 2);
	buffer_add_word(out, thread->pending_signals);
	buffer_add_word(out, thread->blocked_signals);
	write_ids(out, snapshot, thread->inner_tid);
	write_time(out, thread->user_time.value);
	write_time(out, thread->system_time.value);
	write_time(out, 0); /* the same two, for children */
	write_time(out, 0);
	buffer_add(out, general.data, general.size);
	buffer_add_number(out, thread_registers(thread, NT_FPREGSET).size != 0, 4);
	buffer_add(out, NULL, out->encoding.word_size - 4U);
	elf_note_end(out, note);
}

static bool read_status(struct snapshot *snapshot, struct cursor *cursor)
{
	size_t word = cursor->encoding.word_size;

	cursor_take(cursor, 4 + 4 + 4);

	uint64_t signal = cursor_number(cursor, 2);

	cursor_take(cursor, 2);

	uint64_t pending = cursor_word(cursor), blocked = cursor_word(cursor);
	uint64_t tid = cursor_number(cursor, 4);

	cursor_take(cursor, 4 + 4 + 4);
	/* Four times, unused: for a main thread the kernel gives those of the whole process. */
	cursor_take(cursor, 8 * word);

	struct bytes general = cursor_take(cursor, cursor->left.size - word);
	struct thread *thread = device_add_scalar_thread(snapshot_host(snapshot),
							 snapshot_host_space(snapshot), tid);

	/* Even a malformed one adds a thread, or the notes after it would join the one before. */
	if (cursor->overrun)
		return false;
	thread->pending_signals = pending;
	thread->blocked_signals = blocked;
	array_add(&thread->registers, NT_PRSTATUS, general);
	if (signal && snapshot_host(snapshot)->threads.count == 1)
		snapshot->signal = known(signal);
	return true;
}

static void write_fixed_text(struct buffer *out, const char *text, size_t size)
{
	size_t length = text ? strnlen(text, size - 1) : 0;

	buffer_add(out, text, length);
	buffer_add(out, NULL, size - length);
}

static void write_process(struct buffer *out, const struct snapshot *snapshot)
{
	size_t note = elf_note_begin(out, "CORE", NT_PRPSINFO);
	size_t id_size = out->encoding.word_size == 4 ? 2 : 4;

	buffer_add(out, NULL, 2UL * out->encoding.word_size); /* state, niceness, flags */
	buffer_add_number(out, snapshot->uid.value, id_size);
	buffer_add_number(out, snapshot->gid.value, id_size);
	write_ids(out, snapshot, snapshot->inner_pid.value);
	write_fixed_text(out, snapshot->executable ? basename(snapshot->executable) : NULL,
			 NAME_SIZE);
	write_fixed_text(out, snapshot_has_host(snapshot) ? snapshot->command : NO_PROCESS,
			 ARGUMENTS_SIZE);
	elf_note_end(out, note);
}

/* What comes before the four ids differs between architectures, so read from the end. */
static bool read_process(struct snapshot *snapshot, struct cursor *cursor)
{
	cursor_take(cursor, cursor->left.size - (4 * 4 + NAME_SIZE + ARGUMENTS_SIZE));

	uint64_t pid = cursor_number(cursor, 4), ppid = cursor_number(cursor, 4);

	cursor_take(cursor, 4 + 4 + NAME_SIZE);

	struct bytes arguments = cursor_take(cursor, ARGUMENTS_SIZE);

	if (cursor->overrun)
		return false;
	arguments.size = strnlen((const char *)arguments.data, arguments.size);
	if (arguments.size && arguments.data[arguments.size - 1] == ' ')
		arguments.size--;
	snapshot->command = arena_copy(&snapshot->arena, arguments.data, arguments.size);
	snapshot->pid = snapshot->inner_pid = known(pid);
	snapshot->ppid = known(ppid);
	return true;
}

static void write_files(struct buffer *out, const struct snapshot *snapshot)
{
	const struct space *space = snapshot_host_space(snapshot);
	size_t note = elf_note_begin(out, "CORE", NT_FILE), count = 0;

	array_each(mapping, &space->mappings)
		count += mapping_has_file(mapping);
	buffer_add_word(out, count);
	buffer_add_word(out, snapshot->page_size);
	array_each(mapping, &space->mappings) {
		if (mapping_has_file(mapping)) {
			buffer_add_word(out, mapping->range.start);
			buffer_add_word(out, mapping->range.end);
			buffer_add_word(out, mapping->file_offset / snapshot->page_size);
		}
	}
	array_each(mapping, &space->mappings) {
		if (mapping_has_file(mapping)) {
			buffer_add_text(out, mapping->path);
			buffer_add_text(out,
					mapping->flags & MAPPING_DELETED ? DELETED_SUFFIX : "");
			buffer_add(out, NULL, 1);
		}
	}
	elf_note_end(out, note);
}

static bool read_files(struct snapshot *snapshot, struct cursor *cursor)
{
	uint64_t count = cursor_word(cursor), unit = cursor_word(cursor);

	if (count > cursor->left.size)
		return false;

	struct cursor spans = { cursor_take(cursor, count * 3 * cursor->encoding.word_size),
				cursor->encoding };

	for (const char *path; count-- && (path = cursor_text(cursor));) {
		struct mapping mapping = { 0 };

		mapping.range.start = cursor_word(&spans);
		mapping.range.end = cursor_word(&spans);
		mapping.file_offset = cursor_word(&spans) * unit;
		mapping_set_path(&mapping, &snapshot->arena, path);
		array_push(&snapshot_host_space(snapshot)->mappings, mapping);
	}
	return !cursor->overrun;
}

static void write_signal(struct buffer *out, const struct snapshot *snapshot)
{
	size_t note = elf_note_begin(out, "CORE", NT_SIGINFO), start = out->size;

	buffer_add_number(out, snapshot->signal.value, 4);
	buffer_add(out, NULL, 4); /* errno */
	buffer_add_number(out, (uint32_t)snapshot->signal_code, 4);
	buffer_add(out, NULL, out->encoding.word_size - 4U);
	if (snapshot->signal_sender.known)
		buffer_add_number(out, snapshot->signal_sender.value, 4);
	else
		buffer_add_word(out, snapshot->fault_address.value);
	buffer_add(out, NULL, start + SIGINFO_SIZE - out->size);
	elf_note_end(out, note);
}

static bool read_signal(struct snapshot *snapshot, struct cursor *cursor)
{
	uint64_t signal = cursor_number(cursor, 4);

	cursor_take(cursor, 4);

	int32_t code = (int32_t)cursor_number(cursor, 4);

	cursor_take(cursor, cursor->encoding.word_size - 4U);

	struct cursor same_place = *cursor;
	uint64_t address = cursor_word(cursor), sender = cursor_number(&same_place, 4);

	if (!cursor->overrun && signal && snapshot_host(snapshot)->threads.count <= 1)
		snapshot_set_signal_origin(snapshot, (int)signal, code, address, sender);
	return !cursor->overrun;
}

void kernel_notes_write(struct buffer *out, const struct snapshot *snapshot)
{
	write_process(out, snapshot);
	write_plain_note(out, "CORE", NT_AUXV, snapshot->auxv);
	write_files(out, snapshot);
	/* gdb takes a core with no thread for a damaged one. */
	if (!snapshot_has_host(snapshot))
		write_status(out, snapshot, &(struct thread){ .inner_tid = 1 },
			     (struct bytes){ NULL, sizeof(elf_gregset_t) });
	/* A thread with no registers gets no note: a debugger would show zeros for them. */
	array_each(thread, &snapshot_host(snapshot)->threads) {
		array_each(set, &thread->registers) {
			if (set->type == NT_PRSTATUS)
				write_status(out, snapshot, thread, set->bytes);
			else
				write_plain_note(out, set->type == NT_FPREGSET ? "CORE" : "LINUX",
						 set->type, set->bytes);
		}
		if (snapshot->signal.known && thread == snapshot_host(snapshot)->threads.items)
			write_signal(out, snapshot);
	}
}

/* Its note has no waves or registers; only AMD's library can find those. */
static void report_amd(struct snapshot *snapshot)
{
	static const char message[] = "the state of its AMD GPU is not decoded";

	if (!snapshot->problems.count ||
	    !text_equal(array_last(&snapshot->problems)->message, message))
		snapshot_add_problem(snapshot, "gpu", "open the core with ROCgdb", "%s", message);
}

uint64_t kernel_note_mapping_count(const struct elf_note *note, struct encoding encoding)
{
	uint64_t count = cursor_word(&(struct cursor){ note->contents, encoding });

	return note->type == NT_FILE && count <= note->contents.size / 3 / encoding.word_size
		       ? count
		       : 0;
}

bool kernel_note_read(struct snapshot *snapshot, const struct elf_note *note)
{
	struct cursor cursor = { note->contents, snapshot_host(snapshot)->encoding };
	struct thread *thread = array_last(&snapshot_host(snapshot)->threads);

	if (elf_note_is_from(note, "AMDGPU"))
		report_amd(snapshot);
	if (!elf_note_is_from(note, "CORE") && !elf_note_is_from(note, "LINUX"))
		return true;
	switch (note->type) {
	case NT_PRSTATUS:
		return read_status(snapshot, &cursor);
	case NT_PRPSINFO:
		return read_process(snapshot, &cursor);
	case NT_FILE:
		return read_files(snapshot, &cursor);
	case NT_SIGINFO:
		return read_signal(snapshot, &cursor);
	case NT_AUXV:
		snapshot->auxv = note->contents;
		return true;
	case NT_X86_XSAVE_LAYOUT:
		return true;
	default:
		if (thread && thread->registers.count == MOST_REGISTER_SETS)
			return false;
		if (thread)
			array_add(&thread->registers, note->type, note->contents);
		return true;
	}
}
