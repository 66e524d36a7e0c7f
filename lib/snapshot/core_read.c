#include "lib/snapshot/core_read.h"

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/snapshot/kernel_notes.h"
#include "lib/snapshot/modules.h"
#include "lib/snapshot/own_notes.h"
#include "lib/snapshot/packing.h"
#include "lib/snapshot/records.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* 100,000 threads with the largest vector state need about 1.2 GiB of notes. */
#define NOTES_LIMIT (2048 * MIB)
#define SEGMENT_LIMIT (16 * MIB)
#define RECORD_LIMIT (8 * MIB)
#define THREAD_LIMIT (256 * KIB)
#define EMBEDDED_LIMIT (64 * KIB)

#define COPY_AGAIN "copy the file again, or check the size limit and disk where it was written"

struct core {
	struct snapshot *snapshot;
	const struct source *source;
	uint64_t size;
	uint64_t expected_size;
	uint64_t notes_size, record_count;
	struct file_facts facts;
	ARRAY(struct elf_segment) segments;
};

/* How much of a span lies in the file. */
static uint64_t available(struct core *core, uint64_t offset, uint64_t size)
{
	if (!size)
		return 0;
	core->expected_size = MAX(core->expected_size, offset + MIN(size, UINT64_MAX - offset));
	return offset < core->size ? MIN(size, core->size - offset) : 0;
}

static struct bytes read_span(struct core *core, struct arena *arena, uint64_t offset,
			      uint64_t size)
{
	size = available(core, offset, size);

	uint8_t *data = arena_adopt(arena, must_resize(NULL, size, 1));

	return (struct bytes){ data, source_read(core->source, data, to_size(size), offset) };
}

static struct error *read_headers(struct core *core)
{
	struct device *host = snapshot_host(core->snapshot);
	struct elf_header header;

	if (!core->size)
		return error_new("the file is empty");
	if (!elf_header_parse(
		    read_span(core, &core->snapshot->arena, 0, MIN(core->size, sizeof(Elf64_Ehdr))),
		    &header))
		return error_new("not a core file: it has no valid ELF header");
	if (header.type != ET_CORE)
		return error_new("not a core file, but an ELF program, library or object");
	if (header.machine == EM_INTELGT)
		return error_new("a core from Intel's coregen, whose notes only gdb-oneapi reads");
	if (header.machine == EM_CUDA) {
		core->snapshot->hostless = true;
		array_add(&core->snapshot->dumps, DUMP_CUDA, 0, core->size, core->source);
		return NULL;
	}
	host->machine = header.machine;
	host->encoding = header.encoding;
	if (header.segment_count == PN_XNUM) {
		struct bytes section = read_span(core, &core->snapshot->arena, header.sections_at,
						 sizeof(Elf32_Shdr) + 8);

		/* The kernel puts section 0 last, so a cut core has lost it. */
		header.segment_count =
			elf_extended_segment_count(section, header.encoding) ?: PN_XNUM;
	}
	if (header.segment_count > SEGMENT_LIMIT)
		return error_new("it claims %" PRIu64 " segments; the limit is %" PRIu64,
				 header.segment_count, SEGMENT_LIMIT);

	size_t entry_size = elf_segment_size(header.encoding);
	struct arena scratch = { 0 };
	struct cursor table = {
		read_span(core, &scratch, header.segments_at, header.segment_count * entry_size),
		header.encoding,
	};

	while (table.left.size >= entry_size)
		array_push(&core->segments, elf_segment_parse(&table));
	arena_free(&scratch);
	if (!core->segments.count)
		return error_new("the file is cut or damaged: it has no program headers");
	return NULL;
}

static struct error *check_limit(uint64_t count, uint64_t limit, const char *things)
{
	return count > limit ? error_new("it has more %s than the limit of %" PRIu64, things, limit)
			     : NULL;
}

static struct error *count_records(struct core *core, uint64_t count)
{
	return check_limit(core->record_count += count, RECORD_LIMIT, "notes and records");
}

static struct error *check_counts(const struct snapshot *snapshot, uint64_t listed_threads)
{
	return check_limit(MAX(snapshot_host(snapshot)->threads.count, listed_threads),
			   THREAD_LIMIT, "threads")
		       ?: check_limit(snapshot_host_space(snapshot)->files.count +
					      snapshot->dumps.count,
				      EMBEDDED_LIMIT, "embedded files");
}

static struct error *read_notes(struct core *core, const struct elf_segment *segment)
{
	struct snapshot *snapshot = core->snapshot;
	uint64_t size = available(core, segment->offset, segment->file_size), malformed = 0;

	core->notes_size += size;
	if (core->notes_size > MIN(NOTES_LIMIT, core->size))
		return error_new("its notes overlap, or pass the limit of %" PRIu64 " MiB",
				 NOTES_LIMIT / MIB);

	struct cursor cursor = { read_span(core, &core->snapshot->arena, segment->offset, size),
				 snapshot_host(snapshot)->encoding };
	struct elf_note note;

	TRY(count_records(core, 1));
	while (elf_note_next(&cursor, 4, &note)) {
		bool is_ours = elf_note_is_from(&note, OWN_NOTE_OWNER);
		uint64_t count = is_ours ? records_count(&note, cursor.encoding)
					 : kernel_note_mapping_count(&note, cursor.encoding);

		TRY(count_records(core, MAX(count, 1)));
		TRY(check_counts(snapshot, is_ours && own_note_lists_threads(&note) ? count : 0));
		if (!is_ours) {
			malformed += !kernel_note_read(snapshot, &note);
			continue;
		}

		struct error *error = own_note_read(snapshot, &note, &core->facts);

		if (own_notes_too_new(&core->facts))
			return error;
		malformed += error != NULL;
		error_free(error);
	}
	TRY(check_counts(snapshot, 0));
	malformed += cursor.overrun && size == segment->file_size;
	if (malformed) {
		snapshot->complete = false;
		snapshot_add_problem(snapshot, "file", COPY_AGAIN,
				     "malformed notes in the segment at %#" PRIx64 ": %" PRIu64,
				     segment->offset, malformed);
	}
	return NULL;
}

static struct range range_of(const struct elf_segment *segment)
{
	uint64_t start = segment->address;

	return (struct range){ start, start + MIN(segment->memory_size, UINT64_MAX - start) };
}

static void add_memory(struct core *core, const struct elf_segment *segment)
{
	extent_list *memory = &snapshot_host_space(core->snapshot)->memory;
	struct range range = range_of(segment);
	uint64_t stored = MIN(segment->file_size, range_size(range));
	uint64_t present = available(core, segment->offset, stored);

	if (present)
		array_add(memory, { range.start, range.start + present }, core->source,
			  segment->offset);
	/* Other writers also leave out the bytes of memory that they did not dump. */
	if (core->facts.version && stored < range_size(range))
		array_add(memory, { range.start + stored, range.end });
}

static void sort_mappings(struct space *space)
{
	size_t kept = 0;

	array_sort(&space->mappings, range_compare);
	array_each(mapping, &space->mappings)
		if (mapping->range.start < mapping->range.end &&
		    (!kept || space->mappings.items[kept - 1].range.end <= mapping->range.start))
			space->mappings.items[kept++] = *mapping;
	space->mappings.count = kept;
}

/* Without our notes, the segments give the access rights and the mappings that have no file. */
static void infer_mappings(struct core *core)
{
	struct space *space = snapshot_host_space(core->snapshot);
	struct maybe vdso = snapshot_auxv_entry(core->snapshot, AT_SYSINFO_EHDR);
	AUTO_ARRAY ARRAY(struct mapping) anonymous = { 0 };

	array_each(segment, &core->segments) {
		if (segment->type != PT_LOAD)
			continue;

		struct mapping *mapping = range_find(&space->mappings, segment->address)
						  ?: array_add(&anonymous, range_of(segment));

		mapping->flags |= MAPPING_ACCESS_KNOWN |
				  (segment->flags & PF_R ? MAPPING_READ : 0) |
				  (segment->flags & PF_W ? MAPPING_WRITE : 0) |
				  (segment->flags & PF_X ? MAPPING_EXECUTE : 0);
		if (vdso.known && vdso.value == segment->address)
			mapping->path = "[vdso]";
	}
	array_each(mapping, &anonymous)
		array_push(&space->mappings, *mapping);
	sort_mappings(space);
}

static void infer_process(struct snapshot *snapshot)
{
	struct maybe entry = snapshot_auxv_entry(snapshot, AT_ENTRY);
	const struct mapping *code =
		range_find(&snapshot_host_space(snapshot)->mappings, entry.value);

	if (entry.known && code)
		snapshot->executable = code->path;
	if (snapshot->signal.known && snapshot_host(snapshot)->threads.count) {
		snapshot->reason = "signal";
		snapshot_blame_first_thread(snapshot);
	}
}

static struct error *read_core(struct core *core)
{
	struct snapshot *snapshot = core->snapshot;
	struct space *space = snapshot_host_space(snapshot);

	TRY(read_headers(core));
	if (!snapshot_has_host(snapshot))
		return NULL;
	array_each(segment, &core->segments)
		if (segment->type == PT_NOTE)
			TRY(read_notes(core, segment));
	array_each(segment, &core->segments)
		if (segment->type == PT_LOAD)
			add_memory(core, segment);
	array_each(file, &space->files) {
		file->source = core->source;
		if (available(core, file->offset, file->size) < file->size)
			file->size = 0;
	}
	array_each(dump, &snapshot->dumps) {
		dump->source = core->source;
		dump->size = available(core, dump->offset, dump->size);
	}
	memory_sort(&space->memory);
	sort_mappings(space);
	if (!core->facts.version) {
		infer_mappings(core);
		infer_process(snapshot);
	}

	snapshot->page_size = snapshot_auxv_entry(snapshot, AT_PAGESZ).value;
	if (!space_find_modules(space, &snapshot->arena))
		snapshot_add_problem(snapshot, "module", "use a debugger for the rest",
				     "only the first %d modules are read", MOST_MODULES);
	available(core, 0, core->facts.size);
	if (core->size < core->expected_size) {
		snapshot->complete = false;
		snapshot_add_problem(snapshot, "file", COPY_AGAIN,
				     "the file is cut: it has %" PRIu64 " of %" PRIu64 " bytes",
				     core->size, core->expected_size);
	}
	return NULL;
}

/* Has no source if it fails. */
static struct opened_file open_file(const char *path, uint64_t limit, struct error **error)
{
	struct opened_file file = { 0 };
	uint64_t size = 0;
	int fd = file_open_regular(path, &size);

	if (fd < 0)
		*error = errno == ESPIPE
				 ? error_new("%s: not a regular file; save the core to one first",
					     path)
				 : error_system("%s", path);
	else
		*error = error_wrap(packed_open(fd, size, limit, &file), "%s", path);
	return *error ? (struct opened_file){ 0 } : file;
}

struct error *core_read_opened(struct opened_file file, struct snapshot **ret)
{
	struct snapshot *snapshot = snapshot_create();
	struct core core = { snapshot, file.source, file.size };

	snapshot->file = *array_add(&snapshot->sources, file.source);
	if (file.damage) {
		snapshot->complete = false;
		snapshot_add_problem(snapshot, "file", COPY_AGAIN, "%s", file.damage);
	}

	struct error *error = read_core(&core);

	if (error && (file.damage || snapshot->file->damaged))
		error = error_wrap(error, "%s", file.damage ?: "its compressed data is damaged");
	array_free(&core.segments);
	if (error)
		snapshot_destroy(snapshot);
	else
		*ret = snapshot;
	return error;
}

static struct error *recorded_failure(const struct source *source)
{
	char text[2 * KIB] = "";

	source_read(source, text, sizeof(text) - 1, 0);
	return *text ? error_new("%.*s", (int)strcspn(text, "\n"), text)
		     : error_new("it was not captured, and there was no room to say why");
}

struct error *core_read(const char *path, struct snapshot **ret)
{
	struct error *error;
	struct opened_file file = open_file(path, UINT64_MAX, &error);

	if (!file.source)
		return error;
	if (text_ends_with(path, FAILED_SUFFIX)) {
		error = recorded_failure(file.source);
		file.source->destroy(file.source);
	} else if (!(error = core_read_opened(file, ret))) {
		(*ret)->path = arena_text(&(*ret)->arena, path);
	}
	return error_wrap(error, "%s", path);
}

bool core_is_at(const char *path)
{
	uint8_t start[sizeof(Elf64_Ehdr)];
	struct elf_header header;
	struct error *error;
	struct opened_file file = open_file(path, sizeof(start), &error);

	if (!file.source) {
		error_free(error);
		return access(path, R_OK) && errno == EACCES; /* then the user should hear of it */
	}

	size_t size = source_read(file.source, start, sizeof(start), 0);

	file.source->destroy(file.source);
	return text_ends_with(path, FAILED_SUFFIX) ||
	       (elf_header_parse((struct bytes){ start, size }, &header) && header.type == ET_CORE);
}
