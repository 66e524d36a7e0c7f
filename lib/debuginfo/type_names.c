/* Spells types the way their language does. */
#include "lib/debuginfo/types.h"

#include <inttypes.h>

/* A type that contains itself is damage, and parameter lists multiply the work. */
#define STEP_LIMIT 256

struct speller {
	struct unit *unit;
	struct arena scratch;
	int steps;
};

static const char *spell(struct speller *speller, Dwarf_Die *die, const char *declarator);

static const char *spell_target(struct speller *speller, Dwarf_Die *die, const char *declarator)
{
	Dwarf_Die target;

	return spell(speller, die_reference(die, DW_AT_type, &target) ? &target : NULL, declarator);
}

static const char *joined(struct speller *speller, const char *first, const char *second)
{
	return arena_format(&speller->scratch, "%s%s%s", first, *first && *second ? " " : "",
			    second);
}

static const char *tightened(struct speller *speller, const char *declarator)
{
	return *declarator == '*' || *declarator == '&'
		       ? arena_format(&speller->scratch, "(%s)", declarator)
		       : declarator;
}

static void add_dimension(struct buffer *out, Dwarf_Die *range, bool fortran)
{
	struct maybe count = die_number(range, DW_AT_count),
		     upper = die_number(range, DW_AT_upper_bound);
	struct maybe lower = die_number(range, DW_AT_lower_bound);

	if (fortran && lower.known && upper.known)
		buffer_format(out, "%" PRId64 ":%" PRId64, (int64_t)lower.value,
			      (int64_t)upper.value);
	else if (count.known || (upper.known && !dwarf_hasattr(range, DW_AT_lower_bound)))
		buffer_format(out, "%" PRIu64, count.known ? count.value : upper.value + !fortran);
	else if (fortran)
		buffer_add_text(out, ":");
}

static const char *spell_array(struct speller *speller, Dwarf_Die *die, const char *declarator)
{
	bool fortran = unit_is_fortran(speller->unit), first = true;
	AUTO_BUFFER text = { 0 };

	buffer_add_text(&text, tightened(speller, declarator));
	die_each_child(range, die) {
		buffer_add_text(&text, !fortran ? "[" : first ? "(" : ",");
		add_dimension(&text, &range, fortran);
		buffer_add_text(&text, fortran ? "" : "]");
		first = false;
	}
	buffer_add_text(&text, fortran ? ")" : "");
	return spell_target(speller, die, buffer_text(&text));
}

static const char *spell_function(struct speller *speller, Dwarf_Die *die, const char *declarator)
{
	AUTO_BUFFER list = { 0 };

	die_each_child(child, die) {
		int tag = dwarf_tag(&child);

		if (tag == DW_TAG_formal_parameter || tag == DW_TAG_unspecified_parameters)
			buffer_format(&list, "%s%s", list.size ? ", " : "",
				      tag == DW_TAG_formal_parameter
					      ? spell_target(speller, &child, "")
					      : "...");
	}
	return spell_target(speller, die,
			    arena_format(&speller->scratch, "%s(%s)",
					 tightened(speller, declarator),
					 list.size ? buffer_text(&list) : "void"));
}

static const char *spell_qualified(struct speller *speller, Dwarf_Die *die, const char *word,
				   const char *declarator)
{
	Dwarf_Die target;
	int tag = die_reference(die, DW_AT_type, &target) ? dwarf_tag(&target) : 0;

	if (tag == DW_TAG_array_type) /* its elements carry the qualifier too */
		return spell_target(speller, die, declarator);
	if (tag == DW_TAG_pointer_type || tag == DW_TAG_restrict_type)
		return spell_target(
			speller, die,
			joined(speller, arena_format(&speller->scratch, " %s", word), declarator));
	return joined(speller, word, spell_target(speller, die, declarator));
}

static const char *spell_named(struct speller *speller, Dwarf_Die *die, const char *keyword,
			       const char *declarator)
{
	bool in_c = !unit_is_cplusplus(speller->unit) && !unit_is_fortran(speller->unit);
	const char *name =
		in_c ? die_text(die, DW_AT_name) : die_qualified_name(speller->unit->image, die);

	if (in_c || !name)
		name = joined(speller, keyword, name ?: "{...}");
	return joined(speller, name, declarator);
}

static const char *spell_indirect(struct speller *speller, Dwarf_Die *die, const char *sign,
				  const char *declarator)
{
	return spell_target(speller, die,
			    arena_format(&speller->scratch, "%s%s", sign, declarator));
}

static const char *spell(struct speller *speller, Dwarf_Die *die, const char *declarator)
{
	if (!die || speller->steps++ > STEP_LIMIT)
		return joined(speller, die ? "..." : "void", declarator);
	die_reference(die, DW_AT_signature, die);
	switch (dwarf_tag(die)) {
	case DW_TAG_pointer_type:
		return spell_indirect(speller, die, "*", declarator);
	case DW_TAG_reference_type:
		return spell_indirect(speller, die, "&", declarator);
	case DW_TAG_rvalue_reference_type:
		return spell_indirect(speller, die, "&&", declarator);
	case DW_TAG_ptr_to_member_type:
		return spell_indirect(speller, die, "::*", declarator);
	case DW_TAG_const_type:
		return spell_qualified(speller, die, "const", declarator);
	case DW_TAG_volatile_type:
		return spell_qualified(speller, die, "volatile", declarator);
	case DW_TAG_atomic_type:
		return spell_qualified(speller, die, "_Atomic", declarator);
	case DW_TAG_restrict_type:
		return spell_target(speller, die, declarator);
	case DW_TAG_array_type:
		return spell_array(speller, die, declarator);
	case DW_TAG_subroutine_type:
		return spell_function(speller, die, declarator);
	case DW_TAG_string_type:
		return joined(speller,
			      dwarf_bytesize(die) < 0
				      ? "character(*)"
				      : arena_format(&speller->scratch, "character(%d)",
						     dwarf_bytesize(die)),
			      declarator);
	case DW_TAG_structure_type:
	case DW_TAG_class_type:
		return spell_named(speller, die, "struct", declarator);
	case DW_TAG_union_type:
		return spell_named(speller, die, "union", declarator);
	case DW_TAG_enumeration_type:
		return spell_named(speller, die, "enum", declarator);
	default:
		return spell_named(speller, die, "", declarator);
	}
}

const char *type_name(struct type *type)
{
	struct speller speller = { type->unit };
	Dwarf_Die written = type->written;

	if (!type->name && written.addr) {
		type->name = arena_text(&type->unit->image->arena, spell(&speller, &written, ""));
		arena_free(&speller.scratch);
	}
	return type->name;
}
