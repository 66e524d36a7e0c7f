#include "lib/debuginfo/expression.h"

#include "lib/debuginfo/dialect.h"

#include <string.h>

#define NESTING_LIMIT 4

/*
 * 1 2 4 8: an unsigned number of that size, or a signed one after "-"; u s: LEB128; a: an address;
 * i: an index of an address; o: a section offset; B b: a block after a LEB128 or one-byte length.
 */
/* clang-format off */
static const char *const standard_operands[256] = {
	[DW_OP_addr] = "a", [DW_OP_deref] = "", [DW_OP_const1u] = "1", [DW_OP_const1s] = "-1",
	[DW_OP_const2u] = "2", [DW_OP_const2s] = "-2", [DW_OP_const4u] = "4", [DW_OP_const4s] = "-4",
	[DW_OP_const8u] = "8", [DW_OP_const8s] = "8", [DW_OP_constu] = "u", [DW_OP_consts] = "s",
	[DW_OP_dup ... DW_OP_over] = "", [DW_OP_pick] = "1", [DW_OP_swap ... DW_OP_plus] = "",
	[DW_OP_plus_uconst] = "u", [DW_OP_shl ... DW_OP_xor] = "", [DW_OP_bra] = "-2",
	[DW_OP_eq ... DW_OP_ne] = "", [DW_OP_skip] = "-2", [DW_OP_lit0 ... DW_OP_reg31] = "",
	[DW_OP_breg0 ... DW_OP_breg31] = "s", [DW_OP_regx] = "u", [DW_OP_fbreg] = "s",
	[DW_OP_bregx] = "us", [DW_OP_piece] = "u", [DW_OP_deref_size] = "1",
	[DW_OP_xderef_size] = "1", [DW_OP_nop] = "", [DW_OP_push_object_address] = "",
	[DW_OP_call2] = "2", [DW_OP_call4] = "4", [DW_OP_call_ref] = "o",
	[DW_OP_form_tls_address] = "", [DW_OP_call_frame_cfa] = "", [DW_OP_bit_piece] = "uu",
	[DW_OP_implicit_value] = "B", [DW_OP_stack_value] = "", [DW_OP_implicit_pointer] = "os",
	[DW_OP_addrx] = "i", [DW_OP_constx] = "i", [DW_OP_entry_value] = "B",
	[DW_OP_const_type] = "ub", [DW_OP_regval_type] = "uu", [DW_OP_deref_type] = "1u",
	[DW_OP_xderef_type] = "1u", [DW_OP_convert] = "u", [DW_OP_reinterpret] = "u",
	[DW_OP_GNU_parameter_ref] = "4", [DW_OP_GNU_variable_value] = "o",
	[DW_OP_GNU_uninit] = "",
};

/* GCC's forerunners of DWARF 5 operations. */
static const uint8_t standard_codes[256] = {
	[DW_OP_GNU_push_tls_address] = DW_OP_form_tls_address,
	[DW_OP_GNU_implicit_pointer] = DW_OP_implicit_pointer,
	[DW_OP_GNU_entry_value] = DW_OP_entry_value, [DW_OP_GNU_const_type] = DW_OP_const_type,
	[DW_OP_GNU_regval_type] = DW_OP_regval_type, [DW_OP_GNU_deref_type] = DW_OP_deref_type,
	[DW_OP_GNU_convert] = DW_OP_convert, [DW_OP_GNU_reinterpret] = DW_OP_reinterpret,
	[DW_OP_GNU_addr_index] = DW_OP_addrx, [DW_OP_GNU_const_index] = DW_OP_constx,
};
/* clang-format on */

static uint64_t indexed_address(const struct decoder *decoder, struct cursor *cursor)
{
	struct cursor table = { decoder->addresses, decoder->encoding };

	cursor_take(&table, cursor_leb128(cursor, false) * decoder->encoding.word_size);

	uint64_t address = cursor_word(&table);

	cursor->overrun |= table.overrun;
	return address;
}

static uint64_t read_number(const struct decoder *decoder, struct cursor *cursor, const char **kind)
{
	bool is_signed = **kind == '-';

	*kind += is_signed;
	switch (**kind) {
	case 'u':
	case 's':
		return cursor_leb128(cursor, **kind == 's');
	case 'a':
		return cursor_word(cursor);
	case 'i':
		return indexed_address(decoder, cursor);
	case 'o':
		return cursor_number(cursor, decoder->offset_size);
	default: {
		unsigned size = (unsigned)(**kind - '0');
		uint64_t number = cursor_number(cursor, size);

		return is_signed ? (uint64_t)sign_extend(number, size * 8) : number;
	}
	}
}

static bool decode_operation(const struct decoder *decoder, struct cursor *cursor,
			     struct operation *operation)
{
	uint8_t code = (uint8_t)cursor_number(cursor, 1);
	const char *kind = decoder->dialect && decoder->dialect->operands
				   ? decoder->dialect->operands[code]
				   : NULL;
	uint64_t *number = &operation->a;

	operation->is_vendors = kind;
	if (!kind) {
		code = standard_codes[code] ?: code;
		kind = standard_operands[code];
	}
	operation->code = code;
	if (!kind)
		return false;
	for (; *kind; kind++) {
		if (*kind == 'B' || *kind == 'b') {
			operation->block =
				cursor_take(cursor, *kind == 'B' ? cursor_leb128(cursor, false)
								 : cursor_number(cursor, 1));
		} else {
			*number = read_number(decoder, cursor, &kind);
			number = &operation->b;
		}
	}
	return !cursor->overrun;
}

static const struct expression *decode(const struct decoder *decoder, struct bytes bytes,
				       unsigned depth)
{
	struct expression *expression = arena_alloc(decoder->arena, sizeof(*expression));
	struct cursor cursor = { bytes, decoder->encoding };
	AUTO_ARRAY ARRAY(struct operation) operations = { 0 };

	*expression = (struct expression){ .size = bytes.size,
					   .unit = decoder->unit,
					   .malformed = depth > NESTING_LIMIT };
	while (cursor.left.size && !expression->malformed) {
		struct operation *operation =
			array_add(&operations, .offset = (uint32_t)(bytes.size - cursor.left.size));

		expression->malformed = !decode_operation(decoder, &cursor, operation);
		if (operation->code == DW_OP_entry_value)
			operation->nested = decode(decoder, operation->block, depth + 1);
	}
	expression->count = operations.count;
	expression->operations = arena_copy(decoder->arena, operations.items,
					    operations.count * sizeof(*operations.items));
	return expression;
}

const struct expression *expression_decode(const struct decoder *decoder, struct bytes bytes)
{
	return decode(decoder, bytes, 0);
}

/* A section of the file that holds an attribute: the image's own, or a .dwo that libdw opened. */
static struct bytes section_beside(struct unit *unit, Dwarf_CU *holder, const char *name,
				   bool split)
{
	struct image *image = unit->image;
	Dwarf *dwarf = dwarf_cu_getdwarf(holder);

	if (split) {
		AUTO_FREE char *split_name = must_format("%s.dwo", name);

		return elf_file_section(&(struct elf_file){ .elf = dwarf_getelf(dwarf) },
					split_name);
	}
	return elf_file_section(dwarf == image->dwarf || !image->shared_dwarf
					? image_dwarf_file(image)
					: image->shared_dwarf,
				name);
}

static struct bytes unit_addresses(struct unit *unit)
{
	struct maybe base = die_number(&unit->skeleton, DW_AT_addr_base);

	if (!base.known)
		base = die_number(&unit->skeleton, DW_AT_GNU_addr_base);
	if (!base.known)
		return (struct bytes){ 0 };

	struct cursor table = { elf_file_section(image_dwarf_file(unit->image), ".debug_addr") };

	cursor_take(&table, base.value);
	return table.left;
}

struct list_walk {
	const struct decoder *decoder;
	struct cursor cursor;
	uint64_t base;
	bool ended;
};

static struct range from_start(uint64_t start, uint64_t size)
{
	return (struct range){ start, start + size };
}

/* These return an entry's range, and its bytes unless it only sets the base or ends the list. */
static struct bytes next_before_v5(struct list_walk *walk, struct range *range)
{
	struct cursor *cursor = &walk->cursor;
	uint64_t start = cursor_word(cursor), end = cursor_word(cursor);

	walk->ended = !start && !end;
	if (start == low_bits(UINT64_MAX, cursor->encoding.word_size * 8U))
		walk->base = end;
	else if (!walk->ended) {
		*range = (struct range){ walk->base + start, walk->base + end };
		return cursor_take(cursor, cursor_number(cursor, 2));
	}
	return (struct bytes){ 0 };
}

/* Split DWARF 4 has the first four kinds of DWARF 5, with lengths of a fixed size. */
static struct bytes next_with_kind(struct list_walk *walk, struct range *range, bool v5)
{
	struct cursor *cursor = &walk->cursor;
	uint64_t kind = cursor_number(cursor, 1), start;

	switch (kind) {
	case DW_LLE_base_addressx:
	case DW_LLE_base_address:
		walk->base = kind == DW_LLE_base_address ? cursor_word(cursor)
							 : indexed_address(walk->decoder, cursor);
		return (struct bytes){ 0 };
	case DW_LLE_startx_endx:
		range->start = indexed_address(walk->decoder, cursor);
		range->end = indexed_address(walk->decoder, cursor);
		break;
	case DW_LLE_startx_length:
		start = indexed_address(walk->decoder, cursor);
		*range = from_start(start,
				    v5 ? cursor_leb128(cursor, false) : cursor_number(cursor, 4));
		break;
	case DW_LLE_offset_pair:
		range->start = walk->base + cursor_leb128(cursor, false);
		range->end = walk->base + cursor_leb128(cursor, false);
		break;
	case DW_LLE_default_location:
		*range = (struct range){ 0, UINT64_MAX };
		break;
	case DW_LLE_start_end:
		range->start = cursor_word(cursor);
		range->end = cursor_word(cursor);
		break;
	case DW_LLE_start_length:
		start = cursor_word(cursor);
		*range = from_start(start, cursor_leb128(cursor, false));
		break;
	default:
		cursor->overrun |= kind != DW_LLE_end_of_list;
		walk->ended = true;
		return (struct bytes){ 0 };
	}
	return cursor_take(cursor, v5 ? cursor_leb128(cursor, false) : cursor_number(cursor, 2));
}

static uint64_t list_offset(struct unit *unit, const struct decoder *decoder,
			    Dwarf_Attribute *attribute, struct bytes section, bool split)
{
	/* libdw would look for the section itself, and the form's bytes are a plain number. */
	struct cursor form = { { attribute->valp, 10 }, decoder->encoding };
	struct cursor table = { section, decoder->encoding };

	if (attribute->form != DW_FORM_loclistx)
		return cursor_number(&form, attribute->form == DW_FORM_data8 ? 8
					    : attribute->form == DW_FORM_data4
						    ? 4
						    : decoder->offset_size);

	uint64_t header_size = decoder->offset_size == 8 ? 20 : 12;
	uint64_t base = split ? header_size : die_number(&unit->root, DW_AT_loclists_base).value;

	cursor_take(&table, base + cursor_leb128(&form, false) * decoder->offset_size);

	uint64_t offset = base + cursor_number(&table, decoder->offset_size);

	return table.overrun ? UINT64_MAX : offset;
}

static const struct expression *search_list(struct unit *unit, const struct decoder *decoder,
					    Dwarf_Attribute *attribute, uint64_t pc)
{
	static const struct expression nowhere, malformed = { .malformed = true };
	struct list_walk walk = { decoder };
	Dwarf_Half version = 0;
	uint8_t type = 0;

	dwarf_cu_info(attribute->cu, &version, &type, NULL, NULL, NULL, NULL, NULL);

	bool split = type == DW_UT_split_compile;
	struct bytes section = section_beside(
		unit, attribute->cu, version >= 5 ? ".debug_loclists" : ".debug_loc", split);

	walk.cursor = (struct cursor){ section, decoder->encoding };
	cursor_take(&walk.cursor, list_offset(unit, decoder, attribute, section, split));
	dwarf_lowpc(&unit->skeleton, &walk.base);
	while (!walk.ended && !walk.cursor.overrun) {
		struct range range = { 0 };
		struct bytes bytes = version >= 5 || split
					     ? next_with_kind(&walk, &range, version >= 5)
					     : next_before_v5(&walk, &range);

		if (range_has(range, pc) && !walk.cursor.overrun)
			return expression_decode(decoder, bytes);
	}
	return walk.cursor.overrun ? &malformed : &nowhere;
}

const struct expression *expression_of(struct unit *unit, const struct arch *arch,
				       Dwarf_Attribute *attribute, struct maybe pc)
{
	struct image *image = unit->image;
	const struct expression *fixed = map_get(&image->expressions, (uintptr_t)attribute->valp);
	Dwarf_Block block;

	if (fixed)
		return fixed;
	if (!unit->addresses.data)
		unit->addresses = unit_addresses(unit);

	struct decoder decoder = { &image->arena,
				   image_headers(image)->encoding,
				   4,
				   arch ? arch->dialect : NULL,
				   attribute->cu,
				   unit->addresses };

	dwarf_cu_info(attribute->cu, NULL, NULL, NULL, NULL, NULL, &decoder.encoding.word_size,
		      &decoder.offset_size);
	if (dwarf_formblock(attribute, &block))
		return search_list(unit, &decoder, attribute, pc.value);
	fixed = expression_decode(&decoder, (struct bytes){ block.data, to_size(block.length) });
	map_put(&image->expressions, (uintptr_t)attribute->valp, (void *)fixed);
	return fixed;
}
