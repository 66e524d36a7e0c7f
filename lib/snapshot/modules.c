#include "lib/snapshot/modules.h"

#include "lib/base/text.h"
#include "lib/snapshot/elf_format.h"

#define HEADERS_LIMIT (4 * KIB)
#define NOTES_SIZE_LIMIT (4 * KIB)

static void add_segment(struct module_header *module, const struct elf_segment *segment,
			uint64_t bias)
{
	uint64_t address = bias + segment->address;

	if (segment->type == PT_LOAD) {
		module->range.end = MAX(module->range.end, address + segment->memory_size);
		if (segment->flags & PF_X && !module->code_address.known) {
			module->code_address = known(address);
			module->code_offset = segment->offset;
		}
	} else if (segment->type == PT_NOTE && module->note_count < MODULE_NOTES_LIMIT) {
		module->notes[module->note_count++] = (struct module_notes){
			{ address, address + MIN(segment->file_size, NOTES_SIZE_LIMIT) },
			to_size(segment->align),
		};
	}
}

bool module_header_read(const extent_list *memory, uint64_t start, struct module_header *ret)
{
	uint8_t page[HEADERS_LIMIT];
	struct bytes bytes = { page, memory_read(memory, start, page, sizeof(page)) };
	struct elf_header header;

	if (!elf_header_parse(bytes, &header) || (header.type != ET_EXEC && header.type != ET_DYN))
		return false;

	struct cursor cursor = { bytes, header.encoding };
	AUTO_ARRAY ARRAY(struct elf_segment) segments = { 0 };
	struct maybe bias = { 0 };

	cursor_take(&cursor, header.segments_at);
	while (segments.count < header.segment_count) {
		struct elf_segment segment = elf_segment_parse(&cursor);

		if (cursor.overrun)
			return false;
		if (segment.type == PT_LOAD && !bias.known)
			bias = known(start - (segment.address - segment.offset));
		array_push(&segments, segment);
	}
	*ret = (struct module_header){ .encoding = header.encoding, .range = { start, start } };
	array_each(segment, &segments)
		add_segment(ret, segment, bias.value);
	return bias.known;
}

struct bytes module_build_id(const extent_list *memory, const struct module_header *header,
			     struct arena *arena)
{
	for (size_t i = 0; i < header->note_count; i++) {
		struct range range = header->notes[i].range;
		uint8_t notes[NOTES_SIZE_LIMIT];
		size_t size = memory_read(memory, range.start, notes, to_size(range_size(range)));
		struct cursor cursor = { { notes, size }, header->encoding };
		struct elf_note note;

		while (elf_note_next(&cursor, header->notes[i].align, &note))
			if (note.type == NT_GNU_BUILD_ID && elf_note_is_from(&note, "GNU"))
				return (struct bytes){
					arena_copy(arena, note.contents.data, note.contents.size),
					note.contents.size,
				};
	}
	return (struct bytes){ 0 };
}

static bool may_hold_code(const struct mapping *mapping)
{
	return mapping->flags & MAPPING_EXECUTE || !(mapping->flags & MAPPING_ACCESS_KNOWN);
}

/* An ELF file may also be mapped as plain data; then its code is not where a loader puts it. */
static bool is_loaded(const struct space *space, const struct mapping *first,
		      const struct module_header *header)
{
	if (!header->code_address.known)
		return range_size(header->range) > range_size(first->range);

	const struct mapping *code = range_find(&space->mappings, header->code_address.value);

	if (!code || !may_hold_code(code))
		return false;
	/* Programs move their code onto huge pages, which have no file. */
	if (!text_equal(code->path, first->path))
		return !mapping_has_file(code) || code->flags & MAPPING_DELETED;
	return header->code_address.value - code->range.start + code->file_offset ==
	       header->code_offset;
}

/* Without its header, a module is the run of mappings of one file, if any of them is code. */
static bool guess_range(const struct space *space, const struct mapping *first, struct range *ret)
{
	const struct mapping *end = space->mappings.items + space->mappings.count;
	bool has_code = false;

	*ret = first->range;
	for (const struct mapping *next = first; next < end && text_equal(next->path, first->path);
	     next++) {
		if (next != first && !next->file_offset && has_code)
			break;
		has_code |= may_hold_code(next);
		ret->end = next->range.end;
	}
	return has_code;
}

/* `guessed` is where the last guess ended, so that a run without code is looked through once. */
static bool find_module(const struct space *space, const struct mapping *first, struct arena *arena,
			uint64_t *guessed, struct module *ret)
{
	struct module_header header;

	*ret = (struct module){ .path = first->path, .deleted = first->flags & MAPPING_DELETED };
	if (!range_find(&space->memory, first->range.start)) {
		bool found =
			first->range.start >= *guessed && guess_range(space, first, &ret->range);

		*guessed = MAX(*guessed, ret->range.end);
		return found;
	}
	if (!module_header_read(&space->memory, first->range.start, &header) ||
	    !is_loaded(space, first, &header))
		return false;
	ret->range = header.range;
	ret->range.end = MAX(ret->range.end, first->range.end);
	ret->build_id = module_build_id(&space->memory, &header, arena);
	return true;
}

bool space_find_modules(struct space *space, struct arena *arena)
{
	uint64_t reached = 0, guessed = 0;
	struct module found;

	space->modules.count = 0;
	array_each(mapping, &space->mappings) {
		bool may_start = mapping_has_file(mapping) ? !mapping->file_offset
							   : text_equal(mapping->path, "[vdso]");

		if (may_start && mapping->range.start >= reached &&
		    !(mapping->flags & MAPPING_SHARED) &&
		    find_module(space, mapping, arena, &guessed, &found)) {
			if (space->modules.count == MOST_MODULES)
				return false;
			array_push(&space->modules, found);
			reached = found.range.end;
		}
	}
	return true;
}
