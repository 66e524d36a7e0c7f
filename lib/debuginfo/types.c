#include "lib/debuginfo/types.h"

#include "lib/base/text.h"
#include "lib/debuginfo/entities.h"

#define PEEL_LIMIT 64

struct type void_type = { TYPE_VOID, .name = "void" };

static bool is_wrapper(int tag)
{
	return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
	       tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type ||
	       tag == DW_TAG_subrange_type;
}

/* False for void. */
static bool peel(Dwarf_Die *die)
{
	for (int i = 0; i < PEEL_LIMIT; i++) {
		if (die_reference(die, DW_AT_signature, die))
			continue;
		if (!is_wrapper(dwarf_tag(die)))
			break;
		if (!die_reference(die, DW_AT_type, die))
			return false;
	}
	return true;
}

static enum type_kind classify_base(struct type *type)
{
	uint64_t encoding = die_number(&type->die, DW_AT_encoding).value;
	const char *name = die_text(&type->die, DW_AT_name);

	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	type->is_text = text_equal(name, "char") || text_equal(name, "char8_t");
	switch (encoding) {
	case DW_ATE_boolean:
		return TYPE_BOOLEAN;
	case DW_ATE_signed ... DW_ATE_unsigned_char:
	case DW_ATE_UTF:
		return TYPE_INTEGER;
	case DW_ATE_float:
		return TYPE_FLOAT;
	case DW_ATE_complex_float:
		return TYPE_COMPLEX;
	default:
		return TYPE_UNSUPPORTED;
	}
}

static bool enumeration_is_signed(Dwarf_Die *enumeration)
{
	Dwarf_Attribute attribute;
	Dwarf_Die base;

	if (die_reference(enumeration, DW_AT_type, &base) && peel(&base)) {
		uint64_t encoding = die_number(&base, DW_AT_encoding).value;

		return encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	}
	die_each_child(child, enumeration)
		if (dwarf_attr(&child, DW_AT_const_value, &attribute) &&
		    attribute.form == DW_FORM_sdata &&
		    (int64_t)die_number(&child, DW_AT_const_value).value < 0)
			return true;
	return false;
}

/* By name, since clang does not describe the members of a class that a library instantiates. */
static void recognise_container(struct type *type)
{
	const char *name = die_text(&type->die, DW_AT_name);
	uint64_t word = image_headers(type->unit->image)->encoding.word_size;

	if (!text_starts_with(name, "basic_string<char,") && !text_starts_with(name, "vector<"))
		return;
	name = die_qualified_name(type->unit->image, &type->die);
	if (text_starts_with(name, "std::vector<")) {
		type->container = STD_VECTOR;
	} else if (text_starts_with(name, "std::__cxx11::basic_string<") &&
		   text_ends_with(name, "std::allocator<char> >")) {
		type->container = STD_STRING;
		type->size = 2 * word + 16;
	} else if (text_starts_with(name, "std::basic_string<") &&
		   text_ends_with(name, "std::allocator<char> >")) {
		type->container = OLD_STD_STRING;
		type->size = word;
	}
}

static enum type_kind classify(struct type *type)
{
	int tag = dwarf_tag(&type->die);

	switch (tag) {
	case DW_TAG_base_type:
		return classify_base(type);
	case DW_TAG_enumeration_type:
		type->is_signed = enumeration_is_signed(&type->die);
		return TYPE_ENUMERATION;
	case DW_TAG_pointer_type:
	case DW_TAG_unspecified_type: /* nullptr_t */
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		type->size = type->size ?: image_headers(type->unit->image)->encoding.word_size;
		return tag == DW_TAG_pointer_type || tag == DW_TAG_unspecified_type
			       ? TYPE_POINTER
			       : TYPE_REFERENCE;
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
	case DW_TAG_union_type:
		recognise_container(type);
		return TYPE_RECORD;
	case DW_TAG_array_type:
		return TYPE_ARRAY;
	case DW_TAG_string_type:
		return TYPE_STRING;
	case DW_TAG_subroutine_type:
	case DW_TAG_subprogram:
		return TYPE_FUNCTION;
	default:
		return TYPE_UNSUPPORTED;
	}
}

struct type *type_of_die(struct unit *unit, Dwarf_Die *die)
{
	struct image *image = unit->image;
	struct type *type = map_get(&image->types, die_key(die));
	Dwarf_Word size;

	if (type)
		return type;
	type = arena_alloc(&image->arena, sizeof(*type));
	*type = (struct type){ TYPE_VOID, .written = *die, .die = *die, .unit = unit };
	map_put(&image->types, die_key(die), type);
	if (peel(&type->die)) {
		type->size = dwarf_aggregate_size(&type->die, &size) ? 0 : size;
		type->kind = classify(type);
	}
	return type;
}

struct type *type_named_by(struct unit *unit, Dwarf_Die *die)
{
	Dwarf_Die named;

	return die_reference(die, DW_AT_type, &named) ? type_of_die(unit, &named) : &void_type;
}

struct type *type_target(struct type *type)
{
	if (!type->target)
		type->target = type->die.addr ? type_named_by(type->unit, &type->die) : &void_type;
	return type->target;
}

static struct member read_member(struct type *record, Dwarf_Die *die)
{
	struct member member = { die_text(die, DW_AT_name), type_named_by(record->unit, die),
				 dwarf_tag(die) == DW_TAG_inheritance,
				 die_number(die, DW_AT_data_bit_offset).value,
				 die_number(die, DW_AT_bit_size).value };
	struct maybe from_top = die_number(die, DW_AT_bit_offset);
	Dwarf_Attribute location;
	Dwarf_Block block;

	if (!dwarf_attr(die, DW_AT_data_member_location, &location)) {
		/* at the start */
	} else if (dwarf_formblock(&location, &block)) {
		member.bit_offset += 8 * die_number(die, DW_AT_data_member_location).value;
	} else if (block.length && *block.data == DW_OP_plus_uconst) { /* DWARF 2's plain offset */
		member.bit_offset +=
			8 * cursor_leb128(&(struct cursor){ { block.data + 1,
							      to_size(block.length - 1) } },
					  false);
	} else {
		member.location = location;
	}
	/* Before DWARF 4, a bit field is placed from the top of the word that holds it. */
	if (from_top.known && image_headers(record->unit->image)->encoding.big_endian)
		member.bit_offset += from_top.value;
	else if (from_top.known)
		member.bit_offset +=
			8 * (die_number(die, DW_AT_byte_size).value ?: member.type->size) -
			from_top.value - member.bits;
	if (member.is_base)
		member.name = type_name(member.type);
	return member;
}

static bool find_definition(struct type *type)
{
	struct image *image = type->unit->image;
	const char *name = die_qualified_name(image, &type->die);
	bool ambiguous = false;
	struct entity *found =
		name ? image_find_entity(image, ENTITY_TYPE, name, type->unit, &ambiguous) : NULL;
	struct type *defined = found && !ambiguous ? type_of_die(found->unit, &found->die) : NULL;

	if (!defined || defined->kind != TYPE_RECORD || die_flag(&defined->die, DW_AT_declaration))
		return false;
	type->die = defined->die;
	type->unit = defined->unit;
	type->size = defined->size;
	return true;
}

static bool is_data_member(Dwarf_Die *die)
{
	return dwarf_tag(die) == DW_TAG_inheritance ||
	       (dwarf_tag(die) == DW_TAG_member && !die_flag(die, DW_AT_declaration) &&
		!text_starts_with(die_text(die, DW_AT_name), "_vptr"));
}

bool type_read_members(struct type *type)
{
	AUTO_ARRAY ARRAY(struct member) members = { 0 };

	if (type->members_read)
		return type->members;
	type->members_read = true;
	if (die_flag(&type->die, DW_AT_declaration) && !find_definition(type))
		return false;
	die_each_child(child, &type->die)
		if (is_data_member(&child))
			array_push(&members, read_member(type, &child));
	type->member_count = members.count;
	type->members = arena_copy(&type->unit->image->arena, members.items,
				   members.count * sizeof(*members.items));
	return true;
}
