#include "lib/debuginfo/units.h"

#include "lib/debuginfo/split_units.h"

#define ARANGES_VERSION 2
#define ARANGES_PADDING 4

/* Linkers move dropped code to address 0, or for range lists to 1. */
static bool is_dropped(uint64_t start)
{
	return start <= 1;
}

static void index_range(range_index *index, struct range range, uint64_t value,
			uint64_t *dropped_until)
{
	if (is_dropped(range.start))
		*dropped_until = MAX(*dropped_until, range.end);
	else if (range.start < range.end)
		array_add(index, range, .value = value);
}

/* Returns where the dropped ranges end. */
static uint64_t index_ranges(range_index *index, Dwarf_Die *die, uint64_t value)
{
	Dwarf_Addr base, start, end;
	uint64_t dropped_until = 0;

	for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
		index_range(index, (struct range){ start, end }, value, &dropped_until);
	return dropped_until;
}

/*
 * Takes the unit's part of .debug_aranges, if that comes next and is of the usual kind. It is far
 * quicker than the unit's own list, for which libdw reads all of the unit's abbreviations.
 */
static bool index_listed_ranges(struct unit *unit, struct cursor *aranges)
{
	struct cursor rest = *aranges;
	struct cursor set = { cursor_take(&rest, cursor_number(&rest, 4)), rest.encoding };
	uint64_t offset = dwarf_dieoffset(&unit->skeleton) - dwarf_cuoffset(&unit->skeleton);

	if (cursor_number(&set, 2) != ARANGES_VERSION || cursor_number(&set, 4) != offset ||
	    cursor_number(&set, 1) != set.encoding.word_size || cursor_number(&set, 1))
		return false;
	cursor_take(&set, ARANGES_PADDING);
	while (set.left.size) {
		uint64_t start = cursor_word(&set);

		index_range(&unit->image->unit_index,
			    (struct range){ start, start + cursor_word(&set) },
			    unit->image->units.count, &unit->dropped_until);
	}
	*aranges = rest;
	return true;
}

void image_index_units(struct image *image)
{
	Dwarf *dwarf = image->units_indexed ? NULL : image_dwarf(image);
	Dwarf_Die die;
	uint8_t type;

	image->units_indexed = true;
	if (!dwarf)
		return;

	struct elf_file *file = image_dwarf_file(image);
	/* Only files have many units, and compilers at run time are less well tried. */
	struct cursor aranges = { file->on_disk ? elf_file_section(file, ".debug_aranges")
						: (struct bytes){ 0 },
				  file->encoding };

	for (Dwarf_CU *next = NULL;
	     !dwarf_get_units(dwarf, next, &next, NULL, &type, &die, NULL);) {
		if (type != DW_UT_compile && type != DW_UT_skeleton)
			continue;

		struct unit *unit = arena_alloc(&image->arena, sizeof(*unit));

		*unit = (struct unit){ image, die, die, .root_sought = type == DW_UT_compile };
		if (!index_listed_ranges(unit, &aranges))
			unit->dropped_until =
				index_ranges(&image->unit_index, &die, image->units.count);
		/* nvcc gives ranges only to functions. */
		if (image_headers(image)->machine == EM_CUDA) {
			unit_function_at(unit, 0);
			array_each(function, &unit->function_index)
				array_add(&image->unit_index, function->range,
					  .value = image->units.count);
		}
		array_add(&image->units, unit);
	}
	range_index_finish(&image->unit_index);
}

struct unit *image_unit_at(struct image *image, uint64_t address)
{
	image_index_units(image);

	const struct range_entry *entry = range_index_find(&image->unit_index, address);

	return entry ? image->units.items[entry->value] : NULL;
}

void unit_free(struct unit *unit)
{
	array_free(&unit->functions);
	array_free(&unit->function_index);
	map_free(&unit->paths, NULL);
}

Dwarf_Die *unit_root(struct unit *unit)
{
	if (!unit->root_sought && !split_unit_open(unit))
		unit->image->lacks = split_unit_path(unit);
	unit->root_sought = true;
	return &unit->root;
}

static bool may_hold_functions(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
	       tag == DW_TAG_lexical_block || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* In C++, only a class that is local to a function has the code of its methods inside it. */
static void index_functions(struct unit *unit, Dwarf_Die *parent, bool in_classes, unsigned depth,
			    uintptr_t *reached)
{
	die_each_child(child, parent) {
		int tag = dwarf_tag(&child);
		bool is_function = tag == DW_TAG_subprogram;

		if (!die_is_new(&child, reached) ||
		    (is_function && dwarf_hasattr(&child, DW_AT_declaration)))
			continue;

		if (is_function &&
		    (dwarf_hasattr(&child, DW_AT_low_pc) || dwarf_hasattr(&child, DW_AT_ranges))) {
			index_ranges(&unit->function_index, &child, unit->functions.count);
			array_push(&unit->functions, child);
		}
		if (may_hold_functions(tag) && depth < DIE_DEPTH_LIMIT &&
		    (in_classes || is_function || tag == DW_TAG_namespace))
			index_functions(unit, &child, in_classes || is_function, depth + 1,
					reached);
	}
}

Dwarf_Die *unit_function_at(struct unit *unit, uint64_t address)
{
	if (!unit->functions_indexed) {
		unit->functions_indexed = true;
		index_functions(unit, unit_root(unit), !unit_is_cplusplus(unit), 0,
				&(uintptr_t){ 0 });
		range_index_finish(&unit->function_index);
	}

	const struct range_entry *entry = range_index_find(&unit->function_index, address);

	return entry ? &unit->functions.items[entry->value] : NULL;
}

bool unit_is_fortran(struct unit *unit)
{
	int language = dwarf_srclang(unit_root(unit));

	return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
	       language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
	       language == DW_LANG_Fortran08;
}

bool unit_is_cplusplus(struct unit *unit)
{
	int language = dwarf_srclang(unit_root(unit));

	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

/* The children of a DIE, in file order, so that the one holding a descendant is found quickly. */
struct children {
	size_t count;
	Dwarf_Die dies[];
};

static const struct children *children_of(struct image *image, Dwarf_Die *parent)
{
	uint64_t key = die_key(parent);
	struct children *children = map_get(&image->children, key);
	AUTO_ARRAY die_list found = { 0 };

	if (children)
		return children;
	die_each_child(child, parent)
		if (dwarf_haschildren(&child) > 0)
			array_push(&found, child);
	children = arena_alloc(&image->arena, sizeof(*children) + found.count * sizeof(Dwarf_Die));
	array_each(child, &found)
		children->dies[children->count++] = *child;
	map_put(&image->children, key, children);
	return children;
}

static bool find_holder(struct image *image, Dwarf_Die *parent, const Dwarf_Die *wanted,
			Dwarf_Die *ret)
{
	const struct children *children = children_of(image, parent);
	size_t low = 0, high = children->count;
	Dwarf_Die after;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (die_key(&children->dies[middle]) < die_key(wanted))
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return false;
	*ret = children->dies[low - 1];
	after.addr = NULL;
	dwarf_siblingof(ret, &after); /* with no sibling, this still gives where the DIE ends */
	return !after.addr || die_key(&after) > die_key(wanted);
}

const char *die_qualified_name(struct image *image, Dwarf_Die *die)
{
	const char *name = die_text(die, DW_AT_name), *function = NULL;
	Dwarf_Die declared = *die, scope, inner;
	AUTO_BUFFER prefix = { 0 };

	for (int hops = 0; hops < 4; hops++)
		if (die_reference(&declared, DW_AT_specification, &inner) ||
		    die_reference(&declared, DW_AT_abstract_origin, &inner))
			declared = inner;
	if (!name || !dwarf_diecu(&declared, &scope, NULL, NULL))
		return name;
	for (int depth = 0;
	     depth < DIE_DEPTH_LIMIT && find_holder(image, &scope, &declared, &inner); depth++) {
		int tag = dwarf_tag(&inner);
		const char *part = die_text(&inner, DW_AT_name);

		if (tag == DW_TAG_subprogram) {
			prefix.size = 0;
			function = dwarf_tag(&declared) == DW_TAG_subprogram ? part : NULL;
		} else if (function &&
			   tag != DW_TAG_lexical_block) { /* a method of a local class */
			buffer_format(&prefix, "%s::%s::", function, part ?: "{lambda}");
			function = NULL;
		} else if (part || tag == DW_TAG_namespace) {
			buffer_format(&prefix, "%s::", part ?: "(anonymous namespace)");
		}
		scope = inner;
	}
	return prefix.size ? arena_format(&image->arena, "%s%s", buffer_text(&prefix), name) : name;
}
