#include "lib/debuginfo/frame_program.h"

/* A kernel has some 330 registers. */
#define COLUMN_LIMIT 1024
#define REMEMBERED_LIMIT 64
#define OPERAND_BITS 0x3f

enum column_kind {
	UNSPECIFIED,
	UNDEFINED,
	SAME,
	AT_OFFSET,
	IS_OFFSET,
	IN_REGISTER,
	AT_RESULT,
	IS_RESULT
};

struct column {
	uint64_t number;
	enum column_kind kind;
	uint64_t operand;
	struct bytes block;
};

struct row {
	struct column cfa; /* a register and an offset, or a block */
	ARRAY(struct column) columns;
};

struct interpreter {
	struct frame_entry entry;
	struct cursor cursor;
	uint64_t location;
	struct row row, initial;
	ARRAY(struct row) remembered;
};

static struct row row_copy(const struct row *row)
{
	struct row copy = { row->cfa };

	array_each(column, &row->columns)
		array_push(&copy.columns, *column);
	return copy;
}

static struct column *find_column(const struct row *row, uint64_t number)
{
	array_each(column, &row->columns)
		if (column->number == number)
			return column;
	return NULL;
}

static uint64_t unsigned_operand(struct interpreter *run)
{
	return cursor_leb128(&run->cursor, false);
}

static uint64_t factored(struct interpreter *run, bool is_signed)
{
	return cursor_leb128(&run->cursor, is_signed) * run->entry.data_factor;
}

static struct bytes block_operand(struct interpreter *run)
{
	return cursor_take(&run->cursor, unsigned_operand(run));
}

static void set_column(struct interpreter *run, struct column column)
{
	struct column *same = find_column(&run->row, column.number);

	if (same)
		*same = column;
	else if (column.kind > UNDEFINED || column.number < MOST_FRAME_REGISTERS ||
		 column.number == run->entry.return_address)
		array_push(&run->row.columns, column);
	run->cursor.overrun |= run->row.columns.count > COLUMN_LIMIT;
}

static void change_column(struct interpreter *run, uint8_t code, uint64_t number)
{
	struct column column = { number };

	switch (code) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		column = (struct column){ number, AT_OFFSET,
					  factored(run, code == DW_CFA_offset_extended_sf) };
		break;
	case DW_CFA_GNU_negative_offset_extended:
		column = (struct column){ number, AT_OFFSET, -factored(run, false) };
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		column = (struct column){ number, IS_OFFSET,
					  factored(run, code == DW_CFA_val_offset_sf) };
		break;
	case DW_CFA_restore_extended:
		column = *(find_column(&run->initial, number) ?: &column);
		break;
	case DW_CFA_same_value:
		column.kind = SAME;
		break;
	case DW_CFA_register:
		column = (struct column){ number, IN_REGISTER, unsigned_operand(run) };
		break;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		column = (struct column){ number, code == DW_CFA_expression ? AT_RESULT : IS_RESULT,
					  .block = block_operand(run) };
		break;
	default:
		column.kind = UNDEFINED;
		run->cursor.overrun |= code != DW_CFA_undefined;
	}
	set_column(run, column);
}

static void change_cfa(struct interpreter *run, uint8_t code)
{
	struct column *cfa = &run->row.cfa;

	if (code == DW_CFA_def_cfa_expression) {
		cfa->kind = IS_RESULT;
		cfa->block = block_operand(run);
		return;
	}

	bool only_offset = code == DW_CFA_def_cfa_offset || code == DW_CFA_def_cfa_offset_sf;

	/* As in libgcc, an expression hides the register and offset, and they outlast it. */
	if (!only_offset || cfa->kind != IS_RESULT)
		cfa->kind = IS_OFFSET;
	if (!only_offset)
		cfa->number = unsigned_operand(run);
	if (code == DW_CFA_def_cfa || code == DW_CFA_def_cfa_offset)
		cfa->operand = unsigned_operand(run);
	else if (code != DW_CFA_def_cfa_register)
		cfa->operand = factored(run, true);
}

static void change_state(struct interpreter *run, bool remember)
{
	if (run->remembered.count == (remember ? REMEMBERED_LIMIT : 0)) {
		run->cursor.overrun = true;
	} else if (remember) {
		array_push(&run->remembered, row_copy(&run->row));
	} else {
		array_free(&run->row.columns);
		run->row = run->remembered.items[--run->remembered.count];
	}
}

static void execute(struct interpreter *run)
{
	uint8_t code = (uint8_t)cursor_number(&run->cursor, 1), operand = code & OPERAND_BITS;

	switch (code) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* the unwinder drops a pointer's signature anyway */
		break;
	case DW_CFA_GNU_args_size:
		unsigned_operand(run);
		break;
	case DW_CFA_set_loc:
		run->location = cursor_word(&run->cursor);
		run->cursor.overrun |= run->entry.address_format != DW_EH_PE_absptr;
		break;
	case DW_CFA_advance_loc1 ... DW_CFA_advance_loc4:
		run->location += run->entry.code_factor *
				 cursor_number(&run->cursor, 1U << (code - DW_CFA_advance_loc1));
		break;
	case DW_CFA_advance_loc ... DW_CFA_advance_loc + OPERAND_BITS:
		run->location += run->entry.code_factor * operand;
		break;
	case DW_CFA_offset ... DW_CFA_offset + OPERAND_BITS:
		change_column(run, DW_CFA_offset_extended, operand);
		break;
	case DW_CFA_restore ... DW_CFA_restore + OPERAND_BITS:
		change_column(run, DW_CFA_restore_extended, operand);
		break;
	case DW_CFA_remember_state:
	case DW_CFA_restore_state:
		change_state(run, code == DW_CFA_remember_state);
		break;
	case DW_CFA_def_cfa ... DW_CFA_def_cfa_expression:
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_offset_sf:
		change_cfa(run, code);
		break;
	default:
		change_column(run, code, unsigned_operand(run));
	}
}

static bool run_until(struct interpreter *run, struct bytes instructions, uint64_t address)
{
	run->cursor.left = instructions;
	while (run->cursor.left.size && !run->cursor.overrun && run->location <= address)
		execute(run);
	return !run->cursor.overrun;
}

static struct expression one_operation(struct arena *arena, uint8_t code, uint64_t a, uint64_t b)
{
	struct operation operation = { code, .a = a, b };

	return (struct expression){ arena_copy(arena, &operation, sizeof(operation)), 1 };
}

static struct register_rule rule_for(const struct decoder *decoder, const struct column *column)
{
	struct register_rule rule = { column->number,
				      .saved_at = { column->operand, column->kind == AT_OFFSET },
				      .takes_cfa = column->kind != IN_REGISTER,
				      .is_value = column->kind == IS_OFFSET ||
						  column->kind == IS_RESULT };

	if (column->kind == AT_RESULT || column->kind == IS_RESULT)
		rule.expression = *expression_decode(decoder, column->block);
	else
		rule.expression =
			one_operation(decoder->arena,
				      column->kind == IN_REGISTER ? DW_OP_regx : DW_OP_plus_uconst,
				      column->operand, 0);
	return rule;
}

static void publish(const struct arch *arch, const struct decoder *decoder, struct interpreter *run,
		    struct frame_rule *rule)
{
	const struct column *cfa = &run->row.cfa;
	AUTO_ARRAY ARRAY(struct register_rule) registers = { 0 };
	AUTO_ARRAY address_list kept = { 0 };

	rule->exists = true;
	rule->signal_stub = run->entry.signal_stub;
	rule->return_address = run->entry.return_address;
	if (cfa->kind == IS_RESULT)
		rule->cfa = *expression_decode(decoder, cfa->block);
	else if (cfa->kind == IS_OFFSET)
		rule->cfa = one_operation(decoder->arena, DW_OP_bregx, cfa->number, cfa->operand);
	rule->unchanged = arch->preserved;
	if (arch->link != NO_DWARF && !arch->dialect)
		rule->unchanged |= only_register(rule->return_address);
	array_each(column, &run->row.columns) {
		bool in_frame = column->number < arch->frame_registers;

		if (column->kind == SAME)
			array_add(&kept, column->number);
		else if (column->kind > SAME && (in_frame || arch->dialect))
			array_push(&registers, rule_for(decoder, column));
		if (column->kind == UNDEFINED && in_frame)
			rule->unchanged &= ~only_register(column->number);
		rule->outermost |=
			column->kind == UNDEFINED && column->number == rule->return_address;
	}
	array_sort(&kept, address_compare);
	rule->kept_count = kept.count;
	rule->kept = arena_copy(decoder->arena, kept.items, kept.count * sizeof(*kept.items));
	rule->count = registers.count;
	rule->registers = arena_copy(decoder->arena, registers.items,
				     registers.count * sizeof(*registers.items));
}

static bool find_entry(struct image *image, const struct arch *arch, uint64_t address,
		       struct frame_entry *ret)
{
	return (eh_frame_find(&image->eh_frame, image->main, address, ret) ||
		debug_frame_find(&image->debug_frame, image->main, address, ret) ||
		(image_dwarf_file(image) &&
		 debug_frame_find(&image->separate_debug_frame, image->debug, address, ret))) &&
	       (arch->dialect || ret->return_address < arch->frame_registers);
}

void frame_program_rule(struct image *image, const struct arch *arch, uint64_t address,
			struct frame_rule *rule)
{
	struct frame_entry entry;

	if (!find_entry(image, arch, address, &entry))
		return;

	struct interpreter run = { entry, { .encoding = entry.encoding }, entry.range.start };
	bool understood = run_until(&run, entry.initial, address);

	run.initial = row_copy(&run.row);
	if (understood && run_until(&run, entry.instructions, address))
		publish(arch, &(struct decoder){ &image->arena, entry.encoding, 4, arch->dialect },
			&run, rule);
	array_each(row, &run.remembered)
		array_free(&row->columns);
	array_free(&run.remembered);
	array_free(&run.initial.columns);
	array_free(&run.row.columns);
}
