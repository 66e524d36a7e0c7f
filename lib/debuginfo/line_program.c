#include "lib/debuginfo/line_program.h"

#define EXTENDED_INLINED_CALL 0x90

struct line_row {
	const char *file;
	const char *function; /* mangled; NULL unless it is inlined */
	uint32_t line;
	const struct line_row *call; /* where that was */
};

struct line_machine {
	struct image *image;
	struct cursor cursor, header;
	Dwarf_Files *files;
	struct bytes strings, operand_counts;
	uint64_t version, step, line_range, opcode_base;
	size_t offset_size;
	int64_t line_base;
	/* Of the sequence in hand: */
	uint64_t address, file, line, row_start;
	struct line_row next;
	ARRAY(const struct line_row *) rows;
};

static void start_sequence(struct line_machine *machine)
{
	machine->address = 0;
	machine->file = machine->line = 1;
	machine->next = (struct line_row){ 0 };
	machine->rows.count = 0;
}

/* Of several rows with one address, the last is the innermost. */
static void close_row(struct line_machine *machine)
{
	if (machine->rows.count && machine->row_start < machine->address)
		array_add(&machine->image->line_index, { machine->row_start, machine->address },
			  .value = (uintptr_t)*array_last(&machine->rows));
	machine->row_start = machine->address;
}

static void add_row(struct line_machine *machine)
{
	const struct line_row *last = machine->rows.count ? *array_last(&machine->rows) : NULL;

	machine->next.file = dwarf_filesrc(machine->files, to_size(machine->file), NULL, NULL);
	machine->next.line = (uint32_t)machine->line;
	/*
	 * ptxas repeats the first row of a function that shares its kernel's sequence, but does not
	 * count the repeat. cuda-gdb and nvdisasm do, and so give wrong callers from there on.
	 */
	if (last && machine->row_start == machine->address && last->file == machine->next.file &&
	    last->line == machine->next.line && last->call == machine->next.call)
		return;
	close_row(machine);
	array_add(&machine->rows,
		  arena_copy(&machine->image->arena, &machine->next, sizeof(machine->next)));
}

/* The call is a row of this sequence, counted from 1. */
static void set_inlined_call(struct line_machine *machine, struct cursor *operands)
{
	uint64_t row = cursor_leb128(operands, false);
	struct cursor name = { machine->strings };

	cursor_take(&name, cursor_leb128(operands, false));
	machine->next.call =
		row && row <= machine->rows.count ? machine->rows.items[row - 1] : NULL;
	machine->next.function = machine->next.call ? cursor_text(&name) : NULL;
}

static void execute_extended(struct line_machine *machine)
{
	struct cursor operands = { cursor_take(&machine->cursor,
					       cursor_leb128(&machine->cursor, false)),
				   machine->cursor.encoding };
	uint64_t code = cursor_number(&operands, 1);

	if (code == DW_LNE_end_sequence) {
		close_row(machine);
		start_sequence(machine);
	} else if (code == DW_LNE_set_address) {
		machine->address = cursor_word(&operands);
	} else if (code == EXTENDED_INLINED_CALL) {
		set_inlined_call(machine, &operands);
	}
}

static void execute(struct line_machine *machine)
{
	struct cursor *cursor = &machine->cursor;
	uint64_t code = cursor_number(cursor, 1);

	if (code >= machine->opcode_base) {
		code -= machine->opcode_base;
		machine->address += code / machine->line_range * machine->step;
		machine->line += code % machine->line_range + (uint64_t)machine->line_base;
		add_row(machine);
		return;
	}
	switch (code) {
	case 0:
		execute_extended(machine);
		break;
	case DW_LNS_copy:
		add_row(machine);
		break;
	case DW_LNS_advance_pc:
		machine->address += cursor_leb128(cursor, false) * machine->step;
		break;
	case DW_LNS_advance_line:
		machine->line += cursor_leb128(cursor, true);
		break;
	case DW_LNS_set_file:
		machine->file = cursor_leb128(cursor, false);
		break;
	case DW_LNS_const_add_pc:
		machine->address +=
			(UINT8_MAX - machine->opcode_base) / machine->line_range * machine->step;
		break;
	case DW_LNS_fixed_advance_pc:
		machine->address += cursor_number(cursor, 2);
		break;
	default:
		for (uint8_t left = machine->operand_counts.data[code - 1]; left; left--)
			cursor_leb128(cursor, false);
	}
}

/* libdw has read the names of the files. */
static bool read_header(struct line_machine *machine)
{
	struct cursor *cursor = &machine->cursor, *header = &machine->header;

	machine->offset_size = cursor_number(cursor, 4) == UINT32_MAX ? 8 : 4;
	cursor_take(cursor, machine->offset_size == 8 ? 8 : 0);
	machine->version = cursor_number(cursor, 2);
	cursor_take(cursor, machine->version >= 5 ? 2 : 0);
	*header =
		(struct cursor){ cursor_take(cursor, cursor_number(cursor, machine->offset_size)) };
	machine->step = cursor_number(header, 1);
	cursor_take(header, machine->version >= 4 ? 2 : 1);
	machine->line_base = sign_extend(cursor_number(header, 1), 8);
	machine->line_range = cursor_number(header, 1);
	machine->opcode_base = cursor_number(header, 1);
	machine->operand_counts = cursor_take(header, machine->opcode_base - 1);
	return !header->overrun && machine->line_range;
}

/* Compilers give a directory a path and nothing else. */
static bool skip_directories(struct cursor *header, size_t offset_size)
{
	if (cursor_number(header, 1) != 1 || cursor_leb128(header, false) != DW_LNCT_path)
		return false;

	uint64_t form = cursor_leb128(header, false);

	for (uint64_t left = cursor_leb128(header, false); left && !header->overrun; left--)
		if (form == DW_FORM_string)
			cursor_text(header);
		else
			cursor_take(header, offset_size);
	return true;
}

struct bytes line_program_checksums(struct unit *unit)
{
	struct elf_file *file = image_dwarf_file(unit->image);
	struct maybe start = die_number(&unit->skeleton, DW_AT_stmt_list);
	struct line_machine machine = { .cursor = { elf_file_section(file, ".debug_line"),
						    file->encoding } };
	bool listed = false;

	cursor_take(&machine.cursor, start.value);
	if (!start.known || !read_header(&machine) || machine.version < 5 ||
	    !skip_directories(&machine.header, machine.offset_size))
		return (struct bytes){ 0 };
	for (uint64_t left = cursor_number(&machine.header, 1); left; left--) {
		listed |= cursor_leb128(&machine.header, false) == DW_LNCT_MD5;
		cursor_leb128(&machine.header, false);
	}
	return listed ? machine.header.left : (struct bytes){ 0 };
}

static void index_lines(struct image *image)
{
	struct elf_file *file = image->main;
	struct bytes section = elf_file_section(file, ".debug_line");
	struct line_machine machine = { image, .strings = elf_file_section(file, ".debug_str") };
	Dwarf *dwarf = section.size ? elf_file_dwarf(file) : NULL;
	Dwarf_CU *unit = NULL;

	for (Dwarf_Off at = 0, next;
	     dwarf &&
	     !dwarf_next_lines(dwarf, at, &next, &unit, &machine.files, NULL, NULL, NULL) &&
	     next > at && next <= section.size;
	     at = next) {
		machine.cursor = (struct cursor){ { section.data + at, to_size(next - at) },
						  file->encoding };
		start_sequence(&machine);
		for (bool usable = read_header(&machine); usable && machine.cursor.left.size;)
			execute(&machine);
	}
	array_free(&machine.rows);
	range_index_finish(&image->line_index);
}

void line_program_describe(struct image *image, uint64_t address, struct places *places)
{
	if (!image->lines_indexed)
		index_lines(image);
	image->lines_indexed = true;

	const struct range_entry *entry = range_index_find(&image->line_index, address);
	AUTO_ARRAY ARRAY(struct place) chain = { 0 };

	if (!entry)
		return;
	for (const struct line_row *row = (const struct line_row *)(uintptr_t)entry->value;
	     row && chain.count < DIE_DEPTH_LIMIT; row = row->call)
		array_add(&chain, demangle(&image->arena, row->function, false), row->file,
			  row->line, row->call != NULL);
	places->count = chain.count;
	places->items = arena_copy(&image->arena, chain.items, chain.count * sizeof(*chain.items));
}
